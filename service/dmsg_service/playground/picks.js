// The items that the user has pinned (`include`) or dismissed (`exclude`): titles by id.

import { $, el } from "./dom.js";

export const pinned = new Map();
export const dismissed = new Map();

function group(heading, picks, verb, onRemove) {
  if (picks.size === 0) return "";
  const chips = [...picks].map(([id, title]) => {
    const onclick = () => {
      picks.delete(id);
      $("slate-heading").focus({ preventScroll: true }); // this button is about to go
      onRemove();
    };
    const properties = { className: "chip removable", title, ariaLabel: `${verb} ${title}`, onclick };
    return el("button", properties, el("span", {}, title));
  });
  return el("div", { className: "chips" }, el("span", { className: "hint" }, heading), ...chips);
}

export function showPicks(onRemove) {
  $("picks").replaceChildren(
    group("Pinned", pinned, "Unpin", onRemove),
    group("Dismissed", dismissed, "Restore", onRemove),
  );
}

export function clearPicks() {
  pinned.clear();
  dismissed.clear();
  $("picks").replaceChildren();
}
