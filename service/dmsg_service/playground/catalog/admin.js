// The catalog panel: publishing a previewed file, and rolling back.

import { $, button, count, el, hint, setChildren } from "../dom.js";
import { notice, problem, toast, toastIfUnseen } from "../messages.js";
import { ApiError, call } from "../service/api.js";
import { changesOf, preview, previewAgain, warningsOf } from "./preview.js";
import { catalog } from "./schema.js";
import { upload } from "./upload.js";

let waiting = null; // what to do once the token has been entered
let onSwap;

const token = () => $("admin-token").value.trim();
const busy = () => $("changes").disabled;
const say = (...nodes) => setChildren($("admin-status"), nodes);

function askForToken(reason, action) {
  waiting = action;
  say(notice("warning", reason, button("Continue", carryOn)));
  $("admin-token").select();
  $("admin-token").focus();
}

function carryOn() {
  if (token()) waiting?.();
}

function showProgress(stage, done, total) {
  say(hint(total ? `${stage}: ${done.toLocaleString("en")} of ${total.toLocaleString("en")}` : `${stage}…`));
  if (total) $("progress").value = done / total;
  else $("progress").removeAttribute("value");
}

/** `change` resolves to a heading and the nodes that follow it. `remedy` is shown if it fails. */
async function run(change, failure, remedy) {
  waiting = null;
  $("changes").disabled = true;
  $("progress").hidden = false;
  $("admin-status").focus();
  try {
    const [outcome, detail, ...rest] = await change();
    await onSwap();
    say(notice("done", outcome, detail), ...rest);
    toastIfUnseen($("admin-status"), notice("done", outcome));
  } catch (error) {
    if (error.status === 401) {
      askForToken("The service refused that admin token.", () => run(change, failure, remedy));
    } else {
      const heading = error.status === 0 ? "The change may or may not have been made" : failure;
      say(problem(heading, error, remedy));
      toastIfUnseen($("admin-status"), problem(heading, error));
    }
  }
  $("changes").disabled = false;
  $("progress").hidden = true;
}

async function publish(file, options) {
  const built = await upload(file, options, token(), showProgress).catch((error) => {
    if (error.code === "too_many_removed") error.message = "The live catalog has changed since the preview.";
    throw error;
  });
  return [
    `Now serving ${count((built.catalog ?? built).items, "item")}.`,
    el("p", {}, `${changesOf(built.changes)}.`),
    warningsOf([...built.not_applied, ...built.warnings]),
  ];
}

function choose(file) {
  $("admin").open = true;
  if (!file || $("preview").open) return;
  if ($("admin-on").hidden) return toast("Catalog changes are turned off on this service.");
  if (busy()) return toast(`A change is under way. Drop ${file.name} again when it has ended.`);
  if (!token()) return askForToken(`Enter the admin token to preview ${file.name}.`, () => choose(file));
  waiting = null;
  say();
  preview(file, token(), {
    onRefused: () => askForToken("The service refused that admin token.", () => choose(file)),
    onPublish: (options) =>
      run(
        () => publish(file, options),
        "The file was not published",
        button("Preview it again", previewAgain),
      ),
  });
}

/** `from` makes a repeat harmless. */
async function rollBack(from) {
  showProgress("Rolling back");
  const { body: stats } = await call("stats");
  if (stats.catalog !== from)
    throw new ApiError(409, { message: "The catalog has changed since you asked." });
  const { body } = await call(`catalog/rollback?from=${from}`, {
    method: "POST",
    token: token(),
    seconds: null,
  });
  return [`Rolled back to ${count(body.items, "item")}.`];
}

function confirmRollback() {
  if (!token()) return askForToken("Enter the admin token to roll back.", confirmRollback);
  const from = catalog.version;
  const yes = button("Yes, roll back", () => run(() => rollBack(from), "Nothing was rolled back"));
  const no = button("No", () => {
    say();
    $("rollback").focus();
  });
  waiting = null;
  say(notice("warning", "Serve the previous catalog to everyone?", el("div", { className: "row" }, yes, no)));
  no.focus();
}

export function showAdmin(on) {
  $("admin-on").hidden = !on;
  $("admin-off").hidden = on;
}

/** `afterSwap` brings the page up to date with a new catalog. */
export function setUpAdmin(afterSwap) {
  onSwap = afterSwap;
  $("admin-token").onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault(); // or the same press would reach whatever takes the focus
    carryOn();
  };
  $("rollback").onclick = confirmRollback;
  $("file").onchange = () => {
    choose($("file").files[0]);
    $("file").value = ""; // so that the same file, corrected, can be chosen again
  };
  // A drop only opens a preview, so the whole page takes it.
  document.ondragover = document.ondrop = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    $("drop").classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") choose(event.dataTransfer.files[0]);
  };
  document.ondragleave = () => $("drop").classList.remove("over");
}
