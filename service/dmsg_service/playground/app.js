// Starts the page, and keeps it in step with the service.

import { setUpAdmin, showAdmin } from "./admin.js";
import { setDefaults, showAttributes } from "./controls.js";
import { $, count, fact } from "./dom.js";
import { examplesFor, showExamples } from "./examples.js";
import { clearFilters } from "./filters.js";
import { callWithKey } from "./key.js";
import { clearPicks } from "./picks.js";
import { generate, refresh } from "./slate.js";
import { showLive } from "./timing.js";

const POLL_MS = 2000;

let catalog = null; // GET /catalog
let versions = "";

function tryExample(prompt) {
  $("prompt").value = prompt;
  clearPicks();
  generate(prompt);
}

async function loadCatalog() {
  ({ body: catalog } = await callWithKey("catalog"));
  $("catalog-size").textContent = count(catalog.items, "item");
  $("sample-note").hidden = !catalog.sample;
  showAttributes(catalog.attributes);
  showExamples(examplesFor(catalog), tryExample);
}

function showVersions(stats) {
  const facts = [
    ["version", catalog.version],
    ["model", stats.model],
    ["runs on", stats.provider.replace("ExecutionProvider", "")],
  ];
  if (versions === String(facts)) return; // redrawing would undo a selection that is being copied
  versions = String(facts);
  $("versions").replaceChildren(...facts.map((pair) => fact(...pair)));
}

/** Reads the live figures, and the catalog whenever anyone has swapped it. */
async function follow() {
  try {
    const { body: stats } = await callWithKey("stats");
    if (!catalog) setDefaults(stats);
    showLive(stats);
    showAdmin(stats.admin);
    if (stats.catalog !== catalog?.version) await loadCatalog();
    showVersions(stats);
  } catch (error) {
    if (error.status === undefined) throw error;
    showLive(null);
  }
}

async function poll() {
  if (!document.hidden) await follow();
  setTimeout(poll, POLL_MS);
}

$("ask").onsubmit = (event) => {
  event.preventDefault();
  generate($("prompt").value);
};
$("regenerate").onclick = () => generate();
$("slate").addEventListener("answered", follow);
$("controls").onchange = refresh;
$("clear-filters").onclick = () => {
  clearFilters();
  $("filters").querySelector("summary").focus(); // this button has just gone
  refresh();
};
setUpAdmin(async () => {
  clearPicks();
  clearFilters();
  await follow();
  await refresh();
});

await follow();
setTimeout(poll, POLL_MS);
if (catalog?.sample && $("prompt").value === "") tryExample(examplesFor(catalog)[0]);
