// Everything that shapes the slate on screen, as chips that undo it.

import { labelOf, readable } from "../catalog/schema.js";
import { $, el, hint } from "../dom.js";
import { money } from "../numbers.js";
import { without } from "../question/understood.js";
import { changeControls, redraw, restore, reword, unpin } from "./actions.js";
import { shown, state } from "./asking.js";

/** `chips` are [label, what a click does]. An unchanged group is left alone, for a click that is under way. */
function showGroup(id, heading, verb, chips) {
  const labels = JSON.stringify(chips.map(([label]) => label));
  if ($(id).dataset.labels !== labels) {
    const chip = ([label]) =>
      el(
        "button",
        { className: "chip removable", ariaLabel: `${verb} ${label}` },
        el("span", { dir: "auto" }, label),
      );
    $(id).dataset.labels = labels;
    $(id).replaceChildren(...(chips.length > 0 ? [hint(heading), ...chips.map(chip)] : []));
  }
  $(id)
    .querySelectorAll("button")
    .forEach((node, at) => {
      node.onclick = () => {
        $("slate-heading").focus({ preventScroll: true }); // this button is about to go
        chips[at][1]();
      };
    });
}

function describe(condition) {
  if (Array.isArray(condition) || typeof condition === "string")
    return [condition].flat().map(readable).join(", ");
  const { min, max } = condition;
  if (min === undefined) return `up to ${max}`;
  return max === undefined ? `from ${min}` : `${min} to ${max}`;
}

function settingChips({ fill, settings: { filter = {}, budget, max_per = {} } }) {
  const lacking = (name) => Object.fromEntries(Object.entries(filter).filter(([each]) => each !== name));
  return [
    ...Object.entries(filter).map(([name, condition]) => [
      `${labelOf(name)}: ${describe(condition)}`,
      () => changeControls({ filter: lacking(name) }),
    ]),
    budget !== undefined && [`Budget: ${money(budget)}`, () => changeControls({ budget: undefined })],
    ...Object.keys(max_per).map((name) => [
      `One per ${labelOf(name).toLowerCase()}`,
      () => changeControls({ max_per: undefined }),
    ]),
    fill && ["Nearest items too", () => redraw({ fill: undefined })],
  ].filter(Boolean);
}

/** From the answer, so that nothing shows as active before it has applied. */
export function showLimits() {
  const question = shown?.state.question;
  const understood = (shown?.slate.understood ?? []).map((each) => [
    each.label,
    () => reword(without(question.prompt, each)),
  ]);
  showGroup("understood", "Understood", "Remove", understood);
  showGroup("limits", "Controls", "Remove", question ? settingChips(question) : []);
}

export function showPicks() {
  const chips = (items, undo) => items.map((item) => [item.title, () => undo(item)]);
  showGroup(
    "pinned",
    "Pinned",
    "Unpin",
    chips(state.pinned, (item) => unpin([item])),
  );
  showGroup("dismissed", "Dismissed", "Restore", chips(state.dismissed, restore));
}
