// Which of a catalog's attributes people look for first, and how a value reads.

const KIND = /categor|genre|^type$/i;
const FAMILIAR = [KIND, /^(brand|vendor|artist|album)/i, /price$/i];

export const isKind = (name) => KIND.test(name);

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
