// A filter for each attribute that GET /catalog describes.

import { familiarFirst, readable } from "./attributes.js";
import { $, el } from "./dom.js";

const FILTERS_SHOWN = 5;

// Each kind of filter starts from a condition, or none. It gives its node and `read`, which returns the
// condition with a short label, or null when it is unset.

function range(name, attribute, start = {}) {
  const bound = (side) =>
    el("input", {
      type: "number",
      step: "any",
      value: start[side] ?? "",
      placeholder: attribute[side] ?? "",
      ariaLabel: `${name} ${side}`,
    });
  const inputs = { min: bound("min"), max: bound("max") };
  const read = () => {
    const set = Object.entries(inputs).filter(([, input]) => input.value !== "");
    const condition = Object.fromEntries(set.map(([side, input]) => [side, input.valueAsNumber]));
    const label = set.map(([side, input]) => `${side} ${input.value}`).join(", ");
    return set.length > 0 ? { condition, label } : null;
  };
  return { node: el("div", { className: "row" }, inputs.min, "to", inputs.max), read };
}

function checklist(name, attribute, start = []) {
  const values = [...new Set([...attribute.values, ...start])];
  const boxes = values.map((value) => el("input", { type: "checkbox", checked: start.includes(value) }));
  const options = values.map((value, at) => el("label", {}, boxes[at], readable(name, value)));
  const read = () => {
    const condition = values.filter((_, at) => boxes[at].checked);
    const label = condition.map((value) => readable(name, value)).join(", ");
    return condition.length > 0 ? { condition, label } : null;
  };
  return { node: el("div", { className: "checklist", role: "group", ariaLabel: name }, ...options), read };
}

function exactText(name, attribute, start = "") {
  const input = el("input", { value: start, placeholder: "Exact value", ariaLabel: name });
  const read = () => (input.value === "" ? null : { condition: input.value, label: input.value });
  return { node: el("div", { className: "row" }, input), read };
}

/** `before` is the attribute's filter in the previous catalog, whose setting carries over. */
function build(name, attribute, before) {
  const described = JSON.stringify(attribute);
  if (before?.described === described) return before;
  const kind = "min" in attribute ? range : attribute.values ? checklist : exactText;
  const { node, read } = kind(name, attribute, before?.kind === kind ? before.read()?.condition : undefined);
  const badge = el("span", { className: "value" });
  const summary = el("summary", {}, el("span", { title: name }, name), badge);
  const fold = el("details", { className: "fold", open: before?.fold.open }, summary, node);
  return { described, kind, fold, badge, read };
}

let filters = new Map();

export function showFilters(attributes) {
  const focused = document.activeElement;
  const pairs = familiarFirst(attributes);
  filters = new Map(pairs.map(([name, attribute]) => [name, build(name, attribute, filters.get(name))]));
  const folds = [...filters.values()].map(({ fold }) => fold);
  const rest = folds.splice(FILTERS_SHOWN);
  if (rest.length > 0) {
    const open = rest.some((fold) => fold.open);
    folds.push(
      el("details", { className: "fold more", open }, el("summary", {}, `${rest.length} more`), ...rest),
    );
  }
  if (folds.length === 0)
    folds.push(el("p", { className: "hint" }, "This catalog has no attributes to filter by."));
  $("filters").replaceChildren(...folds);
  focused.focus({ preventScroll: true });
  labelFilters();
}

export function labelFilters() {
  for (const { badge, read } of filters.values()) badge.textContent = read()?.label ?? "";
  $("clear-filters").hidden = Object.keys(readFilters()).length === 0;
}

/** The request's `filter`. */
export function readFilters() {
  const set = [...filters].filter(([, { read }]) => read());
  return Object.fromEntries(set.map(([name, { read }]) => [name, read().condition]));
}

export function clearFilters() {
  for (const input of $("filters").querySelectorAll("input"))
    Object.assign(input, { value: "", checked: false });
  labelFilters();
}
