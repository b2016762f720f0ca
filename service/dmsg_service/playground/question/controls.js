// The side panel's settings, as fields of a request.

import { hasPrices, labelOf } from "../catalog/schema.js";
import { $ } from "../dom.js";
import { writeNumber } from "../numbers.js";
import { numberIn } from "./fields.js";
import { groupingNames, readFilters, showFilters, writeFilters } from "./filters.js";

const TYPING_MS = 400; // a pause this long ends a typed value
const MAX_SIZE = 100;
const WIDE = matchMedia("(width >= 56rem)");

let defaults = null;
let typing = null;

function showSliders() {
  $("size-slider").value = Number($("size").value) || $("size-slider").value;
  $("freshness-value").textContent = $("freshness").valueAsNumber.toFixed(2);
}

function select(field, value) {
  field.value = value;
  field.selectedIndex = Math.max(field.selectedIndex, 0);
}

/** Fits the form to the catalog. Settings that it has no place for are dropped. */
export function showControls({ size, freshness }) {
  defaults = { size, freshness };
  showFilters();
  const capped = $("max-per").value;
  const options = groupingNames().map((name) => new Option(labelOf(name), name));
  $("max-per").replaceChildren(new Option("No limit", ""), ...options);
  select($("max-per"), capped);
  $("max-per-field").hidden = options.length === 0;
  $("budget-field").hidden = !hasPrices();
  if (!hasPrices()) $("budget").value = "";
}

/** Null while a field is marked as wrong. What is at the service's default stays out of the request. */
export function readControls() {
  const isSize = (number) => Number.isInteger(number) && number >= 1 && number <= MAX_SIZE;
  const capped = $("max-per").value;
  const settings = {
    size: numberIn($("size"), isSize, `Enter a whole number from 1 to ${MAX_SIZE}.`) ?? defaults.size,
    freshness: $("freshness").valueAsNumber,
    order: $("order").selectedIndex > 0 ? $("order").value : undefined,
    budget: numberIn($("budget"), (number) => number >= 0),
    max_per: capped ? { [capped]: 1 } : undefined,
    filter: readFilters(),
  };
  return $("controls").checkValidity() ? settings : null;
}

export function writeControls({ size, freshness, order, budget, max_per, filter }) {
  clearTimeout(typing);
  $("size").value = size ?? defaults.size;
  $("freshness").value = freshness ?? defaults.freshness;
  $("budget").value = hasPrices() ? writeNumber(budget) : "";
  select($("order"), order);
  select($("max-per"), Object.keys(max_per ?? {})[0]);
  writeFilters(filter);
  showSliders();
}

export function focusOnFault() {
  const field = $("controls").querySelector("input:invalid");
  for (const fold of document.querySelectorAll("details")) fold.open ||= fold.contains(field);
  field.focus();
}

/** Leaving a field applies nothing: that would change the page between a click's press and its release. */
export function watchControls(onChange) {
  $("controls").oninput = ({ target }) => {
    if (target === $("size-slider")) $("size").value = target.value;
    showSliders();
    clearTimeout(typing);
    if (target.type === "checkbox" || target.type === "select-one") onChange();
    else typing = setTimeout(onChange, target.type === "range" ? TYPING_MS / 4 : TYPING_MS);
  };
  $("controls").onkeydown = ({ key }) => {
    if (key === "Enter") onChange();
  };
  $("controls").onsubmit = (event) => event.preventDefault();
  WIDE.onchange = () => ($("controls-fold").open = WIDE.matches);
  WIDE.onchange();
}
