// A slate as cards.

import { familiarFirst, findKind, leaf, readable } from "./attributes.js";
import { $, el, fact } from "./dom.js";
import { pinned } from "./picks.js";

const FACTS_SHOWN = 2;

const hues = new Map();

/** Items of one kind share a colour. Steps of the golden angle keep successive kinds far apart. */
function hue(kind) {
  if (!hues.has(kind)) hues.set(kind, 275 + 137.5 * hues.size);
  return hues.get(kind);
}

function card(item, isNew, { onPin, onDismiss }) {
  const node = $("card").content.firstElementChild.cloneNode(true);
  const part = (selector) => node.querySelector(selector);
  const facts = familiarFirst(item.attributes)
    .filter(([, value]) => value !== null)
    .map(([name, value]) => [name, readable(name, value)]);
  const kindFact = findKind(facts);
  const kind = kindFact ? facts.splice(facts.indexOf(kindFact), 1)[0][1] : "";
  const list = (pairs) => el("dl", { className: "facts" }, ...pairs.map((pair) => fact(...pair)));
  const rest = [["id", item.id], ["score", item.score.toFixed(3)], ...facts.slice(FACTS_SHOWN)];

  node.dataset.id = item.id;
  node.style.setProperty("--hue", hue(kind));
  Object.assign(part(".kind"), { textContent: leaf(kind), title: kind });
  part(".new").hidden = !isNew;
  Object.assign(part("h3"), { textContent: item.title, title: item.title }).after(
    list(facts.slice(0, FACTS_SHOWN)),
    el("details", {}, el("summary", {}, "Details"), list(rest)),
  );
  Object.assign(part(".pin"), { ariaLabel: `Pin ${item.title}`, ariaPressed: pinned.has(item.id) });
  part(".pin").onclick = () => {
    onPin(item);
    part(".pin").ariaPressed = pinned.has(item.id);
  };
  Object.assign(part(".dismiss"), { ariaLabel: `Dismiss ${item.title}`, onclick: () => onDismiss(item) });
  return node;
}

export function showCards(items, newIds, actions) {
  const list = $("cards");
  const focused = [...list.children].findIndex((node) => node.contains(document.activeElement));
  list.replaceChildren(...items.map((item) => card(item, newIds.has(item.id), actions)));
  if (focused >= 0) {
    // A keyboard user who has dismissed a card carries on from the same place.
    const heir = list.children[focused] ?? list.lastElementChild;
    (heir?.querySelector(".dismiss") ?? $("slate-heading")).focus({ preventScroll: true });
  }
}
