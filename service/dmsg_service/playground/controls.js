// The side panel's settings, as fields of a request.

import { familiarFirst } from "./attributes.js";
import { $ } from "./dom.js";
import { labelFilters, readFilters, showFilters } from "./filters.js";

function showValues() {
  $("size-slider").value = $("size").value || 1;
  $("freshness-value").textContent = $("freshness").valueAsNumber.toFixed(2);
  labelFilters();
}

export function setDefaults({ size, freshness }) {
  $("size").value = size;
  $("freshness").value = freshness;
  showValues();
}

export function showAttributes(attributes) {
  const chosen = $("max-per").value;
  const options = familiarFirst(attributes)
    .filter(([, attribute]) => !("min" in attribute))
    .map(([name]) => new Option(name, name, false, name === chosen));
  $("max-per").replaceChildren(new Option("No limit", ""), ...options);
  showFilters(attributes);
}

/** What is at the service's default stays undefined, and so out of the request. */
export function readControls() {
  const filter = readFilters();
  const capped = $("max-per").value;
  return {
    size: $("size").valueAsNumber,
    freshness: $("freshness").valueAsNumber,
    order: $("order").selectedIndex > 0 ? $("order").value : undefined,
    filter: Object.keys(filter).length > 0 ? filter : undefined,
    max_per: capped ? { [capped]: 1 } : undefined,
  };
}

$("size-slider").oninput = () => ($("size").value = $("size-slider").value);
$("controls").oninput = showValues;
$("controls").onsubmit = (event) => event.preventDefault();
