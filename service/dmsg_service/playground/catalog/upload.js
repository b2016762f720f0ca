// Sending a file, as a dry run or in earnest, and following its build to the end.

import { ApiError, call } from "../service/api.js";

const POLL_MS = 250;
const RETRY_MS = 1000;
const STRANGERS = 20; // replies in a row from a replica that does not know the build, before giving up
const FIELDS = {
  id_column: "“Id column”",
  title_column: "“Title column”",
  keep_column: "the Public column",
  drop_column: "“Leave out”",
  role: "the Role column",
  encoding: "“Encoding”",
};

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** The service's remedies name its query parameters. The preview has a field for each. */
export const withFields = (text) =>
  text
    .replace(/give the role availability .* role option/, "tick “Count every item as in stock”")
    .replace(/, as the \w+ option has it/, "")
    .replace(/the (\w+) option/g, (words, name) => FIELDS[name] ?? words);

async function checkUnchanged(file) {
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    throw new ApiError(400, {
      message: "The file has been changed or moved since you chose it. Choose it again.",
    });
  }
}

/** `options` are [name, value] pairs for PUT /catalog. `onProgress` takes a stage, and any done and total. */
export async function upload(file, options, token, onProgress) {
  const query = new URLSearchParams([["filename", file.name], ["wait", 0], ...options]);
  onProgress(`Sending ${file.name}`);
  await checkUnchanged(file);
  let { body } = await call(`catalog?${query}`, { method: "PUT", body: file, token, seconds: null });
  while (body.state === "queued" || body.state === "building") {
    onProgress(body.stage ?? body.state, body.done, body.total);
    await pause(POLL_MS);
    body = await describe(body.build, token, onProgress);
  }
  if (body.state === "failed")
    throw new ApiError(422, { ...body.error, message: withFields(body.error.message) });
  return body;
}

/** The build goes on whatever becomes of the network, so this waits until the service answers again. */
async function describe(build, token, onProgress) {
  for (let strangers = 0; strangers < STRANGERS;) {
    try {
      return (await call(`catalog/builds/${build}`, { token })).body;
    } catch (error) {
      if (error.status === 404) strangers += 1;
      else if (!error.passing) throw error;
      onProgress("No word from the service. The build goes on, and the page keeps asking");
      await pause(RETRY_MS);
    }
  }
  const message =
    "The service restarted, or another replica is answering, so the page lost track of the build.";
  throw new ApiError(0, { message });
}
