// Which of a catalog's attributes people look for first, and how a value reads.

const KINDS = [/categor|genre/i, /^(product.?)?type$/i];
const FAMILIAR = [KINDS[0], /^(brand|vendor|artist|album)/i, /price$/i, KINDS[1]];

/** Of [name, value] pairs, the one that says what kind of thing an item is, if any does. */
export const findKind = (pairs) =>
  KINDS.map((pattern) => pairs.find(([name]) => pattern.test(name))).find(Boolean);

/** "Clothing > Hoodies" is "Hoodies". */
export const leaf = (category) => String(category).split(" > ").at(-1);

function rank(name) {
  const found = FAMILIAR.findIndex((pattern) => pattern.test(name));
  return found < 0 ? FAMILIAR.length : found;
}

/** [name, value] pairs: familiar names first, the rest in the catalog's order. */
export const familiarFirst = (attributes) => Object.entries(attributes).sort(([a], [b]) => rank(a) - rank(b));

export function readable(name, value) {
  if (Array.isArray(value)) return value.join(", ");
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number" && /price/i.test(name) && +value.toFixed(2) === value)
    return value.toFixed(2);
  return String(value);
}
