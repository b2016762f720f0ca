// Draws the slate whenever the question or its answer changes.

import { catalog } from "../catalog/schema.js";
import { $, button, el, quoted, setChildren } from "../dom.js";
import { clearToast, notice, problem, toast, toastIfUnseen } from "../messages.js";
import { showCurl } from "../service/curl.js";
import { showTiming } from "../service/timing.js";
import { dismiss, generate, goesWith, redraw, togglePin, unpin } from "./actions.js";
import { ask, failure, idsOf, isCurrent, isPinned, news, shown, state, update } from "./asking.js";
import { card } from "./cards.js";
import { showLimits, showPicks } from "./chips.js";
import { showComparison } from "./comparison.js";
import { conflictOf, headingOf, shortness, summaryOf } from "./wording.js";

let drawn = null; // the answer on the page
let nodes = new Map(); // its cards, by their content: one that stays is not made again

function cardWithActions(item) {
  const node = card(item, catalog.roles);
  node.append($("card-actions").content.cloneNode(true));
  const wire = (selector, ariaLabel, action) =>
    Object.assign(node.querySelector(selector), { ariaLabel, onclick: () => action(item) });
  wire(".pin", `Pin ${item.title}`, togglePin);
  wire(".dismiss", `Dismiss ${item.title}`, dismiss);
  wire(".goes-with", `Goes with this: ${item.title}`, goesWith);
  return node;
}

function showCards(items, isNew) {
  const list = $("cards");
  const focus = document.activeElement;
  const place = [...list.children].findIndex((node) => node.contains(focus));
  const keyed = items.map((item) => [
    JSON.stringify([item.id, item.title, item.attributes, catalog.roles]),
    item,
  ]);
  nodes = new Map(keyed.map(([key, item]) => [key, nodes.get(key) ?? cardWithActions(item)]));
  [...nodes.values()].forEach((node, at) => (node.querySelector(".new").hidden = !isNew(items[at])));
  setChildren(list, [...nodes.values()]);
  if (place < 0) return;
  // A keyboard user who has dismissed a card carries on from the same place.
  const heir = (list.children[place] ?? list.lastElementChild)?.querySelector(".dismiss");
  (focus.isConnected ? focus : (heir ?? $("slate-heading"))).focus({ preventScroll: true });
}

function showPins() {
  for (const node of $("cards").children) node.querySelector(".pin").ariaPressed = isPinned(node.dataset.id);
  showPicks();
}

function showRemarks() {
  const short = shortness(shown);
  const mayFill = ["nothing_suits", "few_suit"].includes(shown.slate.short_because);
  const fill = mayFill && button("Show the nearest items anyway", () => redraw({ fill: true }));
  const cut =
    shown.slate.truncated && "The prompt is longer than the model reads, so only its start counted.";
  const className = shown.items.length > 0 ? "notice remark" : "blank";
  setChildren($("remarks"), [
    short && el("div", { className }, el("p", {}, short), fill),
    cut && notice("remark", "", el("p", {}, cut)),
  ]);
  if (short || cut) toastIfUnseen($("remarks"), short || cut);
}

function showSlate() {
  const [now, before] = [shown?.state.question, drawn?.state.question];
  const sameSubject = now?.prompt === before?.prompt && now?.context?.id === before?.context?.id;
  const earlier =
    sameSubject && drawn?.slate.catalog === shown?.slate.catalog ? idsOf(drawn?.items ?? []) : [];
  drawn = shown;
  $("slate-heading").textContent = now?.context ? `Goes with ${quoted(now.context.title)}` : "Slate";
  $("welcome").hidden = shown !== null;
  $("slate-tools").hidden = $("inspection").hidden = shown === null;
  $("summary").textContent = shown?.items.length > 0 ? summaryOf(shown.slate, shown.request) : "";
  showCards(shown?.items ?? [], ({ id }) => earlier.length > 0 && !earlier.includes(id));
  showLimits();
  showComparison();
  if (!shown) return $("remarks").replaceChildren();
  showRemarks();
  showCurl(shown.request);
  showTiming(shown.timing);
}

function showFailure() {
  const { error } = failure;
  const conflict = conflictOf(failure);
  if (conflict) {
    const way = button(conflict.items.length > 1 ? "Unpin them" : "Unpin it", () => unpin(conflict.items));
    return toast(problem("A pin is in the way", conflict, way));
  }
  const wasRegenerating = failure.state.question !== state.question;
  const again = error.passing && button("Try again", wasRegenerating ? generate : () => ask(state));
  toast(problem(headingOf(error), error, again));
}

news.addEventListener("asked", showPins);
news.addEventListener("sent", () => {
  $("slate").ariaBusy = true;
  clearToast();
});
news.addEventListener("answered", () => {
  $("slate").ariaBusy = false;
  $("outdated").hidden = !(failure && shown && !isCurrent());
  if (shown !== drawn || !shown) showSlate();
  showPins();
  if (failure) showFailure();
});
$("compare").onchange = () => {
  update({ ...state, compare: $("compare").checked });
  showComparison();
};
