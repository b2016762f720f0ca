// Example prompts that suit the catalog being served.

import { findKind, leaf } from "./attributes.js";
import { $, el } from "./dom.js";

const FOR_SAMPLE = [
  "camera kit for travel",
  "taco night",
  "build a gaming PC",
  "ski trip clothes",
  "bake a birthday cake",
  "home office setup",
];

/** For the user's own catalog, some of its categories or genres. */
export function examplesFor({ sample, attributes }) {
  if (sample) return FOR_SAMPLE;
  const kind = findKind(Object.entries(attributes).filter(([, { values }]) => values));
  return [...new Set(kind?.[1].values.map(leaf))].slice(0, FOR_SAMPLE.length);
}

export function showExamples(prompts, onPick) {
  const chip = (prompt) =>
    el(
      "button",
      { type: "button", className: "chip", onclick: () => onPick(prompt) },
      el("span", {}, prompt),
    );
  $("examples").replaceChildren(...prompts.map(chip));
}
