// A filter for each attribute that is worth filtering by.

import { catalog, isNumeric, labelOf, readable, roleOf } from "../catalog/schema.js";
import { $, el, hint, setChildren } from "../dom.js";
import { writeNumber } from "../numbers.js";
import { mark, numberIn } from "./fields.js";

const FIRST = ["category", "price", "brand", "artist", "author", "colour", "size", "gender", "year", "tags"];
const NEVER = ["description", "image", "link", "sku", "availability"];
const LONGEST_LABEL = 80; // characters; longer values are prose
const FEWEST_FOLDED = 6; // filters, before those with no role go under "more"

// Each kind of filter gives its node, `read` for its condition or undefined, and `write` to set one.

function range(name, attribute) {
  const dates = attribute.type === "date";
  const end = (side) =>
    el("input", {
      ...(dates ? { type: "date" } : { inputMode: "decimal", placeholder: writeNumber(attribute[side]) }),
      ariaLabel: `${labelOf(name)} ${side === "min" ? "from" : "up to"}`,
    });
  const [low, high] = [end("min"), end("max")];
  function read() {
    const [min, max] = [low, high].map((input) => (dates ? input.value || undefined : numberIn(input)));
    if (dates || min > max) mark(high, min > max ? "The second value is below the first." : "");
    return min === undefined && max === undefined ? undefined : { min, max };
  }
  function write(condition) {
    const text = (value) => (dates ? (value ?? "") : writeNumber(value));
    [low.value, high.value] = [text(condition?.min), text(condition?.max)];
  }
  const row = el("div", { className: dates ? "stack" : "row" }, low, "to", high);
  const fault = el("p", { className: "fault", role: "alert" });
  return { node: el("div", { className: "field" }, row, fault), read, write };
}

function checklist(name, { values }) {
  const boxes = values.map(() => el("input", { type: "checkbox" }));
  const options = values.map((value, at) => el("label", {}, boxes[at], readable(value)));
  function read() {
    const ticked = values.filter((_, at) => boxes[at].checked);
    return ticked.length > 0 ? ticked : undefined;
  }
  const write = (condition) =>
    values.forEach((value, at) => (boxes[at].checked = [condition].flat().includes(value)));
  const node = el("div", { className: "checklist", role: "group", ariaLabel: labelOf(name) }, ...options);
  return { node, read, write };
}

function exactText(name) {
  const input = el("input", { placeholder: "A whole value", ariaLabel: labelOf(name) });
  const write = (condition) => (input.value = typeof condition === "string" ? condition : "");
  return { node: el("div", {}, input), read: () => input.value.trim() || undefined, write };
}

const isRange = (attribute) => isNumeric(attribute) || attribute.type === "date";

function isWorthIt([name, attribute]) {
  if (NEVER.includes(roleOf(name))) return false;
  if (isRange(attribute)) return attribute.min !== attribute.max;
  const isLabel = (value) => String(value).length <= LONGEST_LABEL && !/^https?:/.test(value);
  return (
    !attribute.values ||
    (attribute.values.length > 1 && attribute.values.filter(isLabel).length > attribute.values.length / 2)
  );
}

function rank(name) {
  const place = FIRST.indexOf(roleOf(name));
  return place < 0 ? FIRST.length : place;
}

/** `before` is the attribute's filter in the previous catalog, whose setting carries over where it can. */
function build(name, attribute, before) {
  const described = JSON.stringify([labelOf(name), attribute]);
  if (before?.described === described) return before;
  const kind = isRange(attribute) ? range : attribute.values ? checklist : exactText;
  const { node, read, write } = kind(name, attribute);
  write(before?.read());
  const fold = el(
    "details",
    { className: "fold", open: before?.fold.open },
    el("summary", {}, labelOf(name)),
    node,
  );
  return { described, fold, read, write };
}

let filters = new Map();
const more = el("details", { className: "fold more" }, el("summary"), el("div"));

export function showFilters() {
  const pairs = Object.entries(catalog.attributes)
    .filter(isWorthIt)
    .sort(([a], [b]) => rank(a) - rank(b));
  filters = new Map(pairs.map(([name, attribute]) => [name, build(name, attribute, filters.get(name))]));
  const folds = [...filters.values()].map(({ fold }) => fold);
  const withRoles = pairs.filter(([name]) => rank(name) < FIRST.length).length;
  const rest = folds.length < FEWEST_FOLDED ? [] : folds.splice(withRoles);
  more.firstChild.textContent = `${rest.length} more`;
  setChildren(more.lastChild, rest);
  const none = pairs.length === 0 && hint("This catalog has nothing to filter by.");
  setChildren($("filters"), [...folds, rest.length > 0 && more, none]);
}

/** The attributes that a slate can be spread over. */
export const groupingNames = () =>
  [...filters.keys()].filter(
    (name) => !isRange(catalog.attributes[name]) && catalog.attributes[name].type !== "boolean",
  );

/** The request's `filter`, or undefined. */
export function readFilters() {
  const set = [...filters].map(([name, { read }]) => [name, read()]).filter(([, condition]) => condition);
  return set.length > 0 ? Object.fromEntries(set) : undefined;
}

export function writeFilters(filter) {
  const conditions = new Map(Object.entries(filter ?? {}));
  for (const [name, { write }] of filters) write(conditions.get(name));
}
