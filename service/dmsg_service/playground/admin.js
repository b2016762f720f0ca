// Uploading a catalog and rolling back, with the admin token.

import { ApiError, call } from "./api.js";
import { $, count, el, problem } from "./dom.js";

const POLL_MS = 250;

let busy = false;

const say = (...nodes) => $("admin-status").replaceChildren(...nodes);

function showProgress(stage, done, total) {
  say(
    el(
      "p",
      { className: "hint" },
      total ? `${stage}: ${done.toLocaleString("en")} of ${total.toLocaleString("en")}` : stage,
    ),
  );
  if (total) $("progress").value = done / total;
  else $("progress").removeAttribute("value");
}

async function upload(file, token) {
  const query = new URLSearchParams({ filename: file.name, wait: 0 });
  if ($("id-column").value) query.set("id_column", $("id-column").value);
  if ($("title-column").value) query.set("title_column", $("title-column").value);
  showProgress(`Uploading ${file.name}`);
  let { body } = await call(`catalog?${query}`, { method: "PUT", body: file, token });
  while (body.build && body.state !== "active") {
    if (body.state === "failed") throw new ApiError(422, body.error);
    showProgress(body.stage ?? body.state, body.done, body.total);
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    ({ body } = await call(`catalog/builds/${body.build}`, { token }).catch((error) => {
      // Behind a load balancer another replica may answer, while the build goes on.
      throw Object.assign(error, { heading: "The file arrived, but the page lost track of its build" });
    }));
  }
  return [`Now serving ${count((body.catalog ?? body).items, "item")}.`, ...body.report];
}

async function rollBack(token) {
  showProgress("Rolling back");
  const { body } = await call("catalog/rollback", { method: "POST", token });
  return [`Rolled back to ${count(body.items, "item")}.`];
}

/** `change` takes the token and resolves to lines that say what happened. */
async function run(change, failure, onSwap) {
  if (busy || !$("admin-token").reportValidity()) return;
  busy = true;
  $("progress").hidden = false;
  try {
    const [outcome, ...report] = await change($("admin-token").value.trim());
    await onSwap();
    say(
      el(
        "div",
        { className: "notice done" },
        el("strong", {}, outcome),
        ...report.map((line) => el("p", {}, line)),
      ),
    );
  } catch (error) {
    if (error.status === 401)
      say(problem("The service refused that admin token", { message: "Check it, and try again." }));
    else say(problem(error.heading ?? failure, error));
  }
  busy = false;
  $("progress").hidden = true;
}

export function showAdmin(on) {
  $("admin-on").hidden = !on;
  $("admin-off").hidden = on;
}

export function setUpAdmin(onSwap) {
  const send = (file) => file && run((token) => upload(file, token), "The upload failed", onSwap);
  $("rollback").onclick = () => run(rollBack, "The rollback failed", onSwap);
  $("file").onchange = () => {
    send($("file").files[0]);
    $("file").value = ""; // so that the same file, corrected, can be chosen again
  };

  // Only the drop zone uploads. A file dropped beside it must not make the browser leave the page.
  document.ondragover = document.ondrop = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    $("admin").open = true;
    const over = $("drop").contains(event.target);
    $("drop").classList.toggle("over", over && event.type === "dragover");
    if (over && event.type === "drop") send(event.dataTransfer.files[0]);
  };
  $("drop").ondragleave = () => $("drop").classList.remove("over");
}
