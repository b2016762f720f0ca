// Starts the page, and keeps it in step with the service.

import { setUpAdmin, showAdmin } from "./catalog/admin.js";
import { findExamples } from "./catalog/examples.js";
import { catalog, familyOf, loadCatalog } from "./catalog/schema.js";
import { $, count, el, fact } from "./dom.js";
import { showControls, watchControls } from "./question/controls.js";
import { ApiError, call } from "./service/api.js";
import { showDown, showUp } from "./service/timing.js";
import { applyControls, generate, start } from "./slate/actions.js";
import { news, shown, state } from "./slate/asking.js";
import { resumeFromAddress, resumeOnNewVersion, startOver } from "./slate/resuming.js";
import "./slate/view.js";

const POLL_MS = 2000;
const PROBE_S = 4; // both probes wait for nothing, so a service this slow is hung
const CARDS_CHECKED = 5;

let served = null; // the catalog that the page has caught up with
let examples = [];
let checks = Promise.resolve();

function showExamples() {
  const chip = (prompt) =>
    el("button", { type: "button", className: "chip", onclick: () => start(prompt) }, prompt);
  if ($("examples").textContent !== examples.join("")) $("examples").replaceChildren(...examples.map(chip));
}

function showVersions(stats) {
  const facts = [
    fact("version", catalog.version),
    fact("model", stats.model),
    fact("runs on", stats.provider.replace("ExecutionProvider", "")),
  ];
  // Redrawing would undo a selection that is being copied.
  if ($("versions").textContent === facts.map((node) => node.textContent).join("")) return;
  $("versions").replaceChildren(...facts);
}

/** Whether the prompt belongs to another catalog: the sample, or one that it is an example of. */
async function isUnrelated() {
  if (served.sample !== catalog.sample) return true;
  if (!shown || !served.examples.includes(state.question.prompt)) return false;
  const cards = shown.items.slice(0, CARDS_CHECKED);
  const families = await Promise.all(cards.map(({ id }) => familyOf(id)));
  return !cards.some(({ title }, at) => families[at].some((member) => member.title === title));
}

async function catchUp(stats) {
  await loadCatalog();
  const offSale =
    catalog.for_sale < catalog.items ? `, ${catalog.for_sale.toLocaleString("en")} for sale` : "";
  $("catalog-size").textContent = count(catalog.items, "item") + offSale;
  $("sample-note").hidden = !catalog.sample;
  examples = await findExamples();
  const unrelated = served && (await isUnrelated());
  showExamples();
  showControls(stats);
  if (!served) {
    const typed = $("prompt").value; // while the page was loading
    await resumeFromAddress(examples[0]);
    if (typed) $("prompt").value = typed;
    listen();
  } else await (unrelated ? startOver(examples[0]) : resumeOnNewVersion());
  served = { ...catalog, examples };
}

/** Reads the live figures, and the catalog whenever anyone has changed it. */
async function check() {
  try {
    const [{ body: stats }] = await Promise.all(
      ["stats", "readyz"].map((path) => call(path, { seconds: PROBE_S })),
    );
    showUp(stats);
    showAdmin(stats.admin);
    if (stats.catalog !== served?.version) await catchUp(stats);
    showVersions(stats);
  } catch (error) {
    if (!(error instanceof ApiError)) return reportError(error);
    showDown(error);
    if (!served) $("welcome").textContent = `${error.message} The page keeps trying.`;
  }
}

const follow = () => (checks = checks.then(check));

async function poll() {
  if (!document.hidden || !served) await follow();
  setTimeout(poll, POLL_MS);
}

function listen() {
  $("welcome").textContent = "Type a prompt, and its slate appears here.";
  $("generate").disabled = false;
  $("ask").onsubmit = (event) => {
    event.preventDefault();
    generate();
  };
  $("regenerate").onclick = generate;
  window.onpopstate = () => resumeFromAddress(examples[0]);
}

news.addEventListener("answered", follow);
watchControls(() => state && applyControls());
setUpAdmin(follow);
poll();
