// What a file would do, from a dry run, shown before anything goes live.

import { $, button, count, el, setChildren } from "../dom.js";
import { notice, problem } from "../messages.js";
import { card } from "../slate/cards.js";
import { clearColumns, noChoices, optionsFor, showColumns, withPublic, withRole } from "./columns.js";
import { upload, withFields } from "./upload.js";

// The file in the dialog. `choices` are the user's latest; `good` is the last dry run that succeeded.
let open = null;

export const warningsOf = (lines) =>
  lines.length > 0 &&
  notice(
    "warning",
    count(lines.length, "warning"),
    el("ul", {}, ...lines.map((line) => el("li", {}, withFields(line)))),
  );

export const changesOf = ({ added, changed, removed }) =>
  Object.entries({ added, changed, removed })
    .map(([verb, number]) => `${number.toLocaleString("en")} ${verb}`)
    .join(", ");

function typedOptions() {
  const typed = [...new FormData($("reading"))].map(([name, value]) => [name, value.trim()]);
  return typed.filter(([, value]) => value !== "");
}

function choose(choices) {
  open.choices = choices;
  check();
}

const columnActions = {
  onRole: (name, role) => choose(withRole(open.choices, name, role)),
  onPublic: (name, on) => choose(withPublic(open.choices, name, on)),
};

/** One dry run at a time: changes made meanwhile go into the next. */
async function check() {
  const mine = open;
  mine.outdated = true;
  if (mine.checking) return;
  mine.checking = true;
  showState();
  let error;
  while (mine === open && mine.outdated) {
    mine.outdated = false;
    error = await dryRun(mine);
  }
  mine.checking = false;
  if (mine !== open) return;
  if (error?.status === 401) {
    $("preview").close();
    mine.onRefused();
    return;
  }
  show(error);
}

/** Resolves to the error, if there is one. */
async function dryRun(mine) {
  const { file, token, choices, found } = mine;
  const options = [...optionsFor(choices, found ?? {}), ...typedOptions()];
  try {
    const report = await upload(file, [["dry_run", true], ...options], token, () => {});
    mine.good = { report, choices, options };
    mine.found ??= report.reading.roles;
  } catch (error) {
    return error;
  }
}

function show(error) {
  const { good } = open;
  const refused = error && !error.passing;
  if (refused && good) open.choices = good.choices;
  // A refused correction is undone, but a mistyped field still differs from what was last read.
  const wanted = [...optionsFor(open.choices, open.found ?? {}), ...typedOptions()];
  open.ready = JSON.stringify(wanted) === JSON.stringify(good?.options);
  const heading = refused && good ? "That change cannot be made" : "The file cannot be read";
  setChildren($("preview-problem"), [
    error && problem(refused ? heading : "The preview failed", error, !refused && button("Try again", check)),
  ]);
  if (refused && !open.ready) $("reading-fold").open = true;
  $("report").hidden = !good;
  if (good) showReport(good.report);
  showState();
}

function showReport({ reading, warnings, changes, loss }) {
  const variants = reading.variants > reading.items ? ` in ${count(reading.variants, "variant")}` : "";
  const forSale = reading.for_sale === reading.items ? "all" : reading.for_sale.toLocaleString("en");
  $("preview-counts").textContent =
    `${count(reading.items, "item")}${variants}, ${forSale} for sale. ` +
    `Against the live catalog: ${changesOf(changes)}.`;
  setChildren($("warnings"), [loss && problem("A large loss", { message: loss }), warningsOf(warnings)]);
  $("samples").replaceChildren(...reading.samples.map((item) => card(item, reading.roles)));
  showColumns(reading, columnActions);
}

function showState() {
  const report = open.good?.report;
  const unforced = report?.needs_force && !$("force").checked;
  $("preview").ariaBusy = open.checking;
  $("preview-state").textContent = open.checking ? "Reading the file…" : "Nothing is live until you publish.";
  $("force-label").hidden = !report?.needs_force;
  $("publish").disabled = open.checking || !open.ready || unforced;
  $("publish").textContent = report ? `Publish ${count(report.items, "item")}` : "Publish";
}

/** `onPublish` takes the options of PUT /catalog; `onRefused` is for a wrong token. */
export function preview(file, token, { onPublish, onRefused }) {
  open = { file, token, choices: noChoices, onPublish, onRefused };
  clearColumns();
  $("reading").reset();
  $("reading-fold").open = $("force").checked = false;
  $("report").hidden = true;
  $("preview-problem").replaceChildren();
  $("preview-file").textContent = file.name;
  $("preview").showModal();
  check();
}

/** The same file with its corrections, read again, after its build failed. */
export function previewAgain() {
  $("force").checked = false;
  $("preview").showModal();
  check();
}

$("reading").onchange = check;
$("reading").onsubmit = (event) => event.preventDefault();
$("force").onchange = showState;
$("cancel").onclick = () => $("preview").close();
$("publish").onclick = () => {
  $("preview").close();
  open.onPublish([...open.good.options, ["force", $("force").checked]]);
};
