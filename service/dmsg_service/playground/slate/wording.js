// Short slates, totals and errors, in the page's own terms.

import { catalog, hasPrices, labelOf, valuesOf } from "../catalog/schema.js";
import { count, quoted } from "../dom.js";
import { money } from "../numbers.js";

const cappedName = ({ max_per }) => labelOf(Object.keys(max_per ?? {})[0] ?? "").toLowerCase();

/** "5 items · total 96.50 of 100.00" */
export function summaryOf({ items, understood }, request) {
  const prices = hasPrices() ? items.flatMap((item) => valuesOf(item, catalog.roles, "price")) : [];
  if (prices.length === 0) return count(items.length, "item");
  const budget = request.budget ?? understood.find(({ kind }) => kind === "budget")?.value;
  const total = money(prices.reduce((sum, price) => sum + price));
  const limit = budget === undefined ? "" : ` of ${money(budget)}`;
  const unpriced = prices.length < items.length ? `, ${items.length - prices.length} with no price` : "";
  return `${count(items.length, "item")} · total ${total}${limit}${unpriced}`;
}

/** Why the slate is short, or undefined. */
export function shortness({ slate, request }) {
  const number = slate.items.length;
  const only = number === 1 ? "Only 1 item" : `Only ${number} items`;
  const verb = (stem, ending = "s") => stem + (number === 1 ? ending : "");
  const narrowed = request.filter || slate.understood.some(({ kind }) => kind !== "spelling");
  const within = narrowed ? " within the limits above" : "";
  const suit = request.prompt ? quoted(request.prompt) : "this item";
  const subject = number === 0 ? "Nothing in the catalog" : only;
  const suits = `${subject} ${number === 0 ? "suits" : verb("suit")} ${suit}${within}.`;
  return {
    nothing_suits: suits,
    few_suit: suits,
    few_eligible: number === 0 ? `No item is left${within}.` : `${only} ${verb("remain")}${within}.`,
    max_per: `${only} ${verb("fit")}, with one for each ${cappedName(request)}.`,
    budget: number === 0 ? "Nothing that suits fits the budget." : `${only} ${verb("fit")} the budget.`,
  }[slate.short_because];
}

/** For a 422 that the pins caused: what to say, and the items to unpin. Otherwise null. */
export function conflictOf({ error: { field, message }, request, state: { pinned } }) {
  if (!["include", "budget"].includes(field) || pinned.length === 0) return null;
  const named = pinned.find(({ id }) => message.includes(`'${id}'`) || message.includes(`"${id}"`));
  const name = named ? quoted(named.title) : "An item";
  const all = (text) => ({ message: text, items: pinned });
  const one = (text) => ({ message: text, items: named ? [named] : pinned });
  if (pinned.length > request.size) {
    return all(`You have pinned ${count(pinned.length, "item")}, and Size is ${request.size}.`);
  }
  if (message.includes("no price"))
    return all("A pinned item has no price, so it cannot count towards a budget.");
  if (field === "budget")
    return all(`What you have pinned costs more than the budget of ${money(request.budget)}.`);
  if (message.includes("max_per"))
    return all(`Pinned items share a ${cappedName(request)}, and you allow one of each.`);
  if (message.includes("filter")) return one(`${name} is pinned, but the filters rule it out.`);
  return one(`${name} is pinned, but is no longer for sale.`);
}

export function headingOf({ status, code }) {
  if (status === 429 || code === "deadline_exceeded") return "The service is busy";
  if (status === 0) return code === "offline" ? "No connection" : "No answer";
  return status >= 500 ? "The service is not available" : "The service cannot answer this";
}
