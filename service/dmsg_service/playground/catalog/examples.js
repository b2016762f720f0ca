// Example prompts that suit the catalog being served.

import { callWithKey } from "../service/key.js";
import { catalog, hasPrices, leaf, valuesOf } from "./schema.js";

const FOR_SAMPLE = [
  "camera kit for travel",
  "taco night",
  "build a gaming PC",
  "ski trip clothes",
  "bake a birthday cake",
  "headphones under $100",
];
const LOOKED_AT = 60; // items
const LONGEST = 32; // characters
const TITLE_WORDS = 4;

/** No route lists a catalog. The built-in search gives some of its items, and records nothing. */
async function someItems() {
  const request = { prompt: "something nice to have", size: LOOKED_AT, fill: true, seed: 0 };
  const { body } = await callWithKey("slate?model=search", { method: "POST", body: JSON.stringify(request) });
  return body.items;
}

const kindsOf = (item) =>
  ["category", "artist"]
    .flatMap((role) => valuesOf(item, catalog.roles, role))
    .map((kind) => leaf(kind).toLowerCase());

/** Without asides in brackets, sizes and codes. */
const wordsOf = ({ title }) =>
  title
    .toLowerCase()
    .replace(/\[.*?\]|\(.*?\)| - .*/g, "")
    .split(/[\s,]+/)
    .filter((word) => /^\p{L}[\p{L}\p{M}'-]+$/u.test(word));

const isVague = (word) => /^(..|and|for|the|with|from|set|new)$/.test(word) || CSS.supports("color", word);

/** [name, its items] for the names that `namesOf` gives, commonest first. */
function commonest(items, namesOf) {
  const groups = new Map();
  for (const item of items)
    for (const name of new Set(namesOf(item))) groups.set(name, [...(groups.get(name) ?? []), item]);
  return [...groups].sort(([, a], [, b]) => b.length - a.length);
}

function underMedianPrice(subject, items) {
  const prices = items.flatMap((item) => valuesOf(item, catalog.roles, "price")).sort((a, b) => a - b);
  const limit = Math.ceil((prices[prices.length >> 1] + 1) / 10) * 10;
  return limit > 0 ? `${subject} under ${limit}` : subject;
}

/** Categories or artists, then words that titles share, then titles. The second has a price limit. */
export async function findExamples() {
  if (catalog.sample) return FOR_SAMPLE;
  const items = await someItems();
  const isTelling = ([word, holders]) =>
    holders.length > 2 && holders.length < items.length / 2 && !isVague(word);
  const subjects = new Map(
    [
      ...commonest(items, kindsOf),
      ...commonest(items, wordsOf).filter(isTelling),
      ...items.map((item) => [wordsOf(item).slice(0, TITLE_WORDS).join(" "), [item]]),
    ].filter(([name]) => name.length <= LONGEST && /\p{L}{2}/u.test(name)),
  );
  return [...subjects]
    .slice(0, FOR_SAMPLE.length)
    .map(([name, alike], at) => (at === 1 && hasPrices() ? underMedianPrice(name, alike) : name));
}
