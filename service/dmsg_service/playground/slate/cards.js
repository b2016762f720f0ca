// One item as a card. The catalog's roles say which attribute is the picture, the price and so on.

import { leaf, readable, valuesOf } from "../catalog/schema.js";
import { el, fact } from "../dom.js";
import { money } from "../numbers.js";

const KINDS_SHOWN = 3;

const hues = new Map();

/** Items of one kind share a colour. Steps of the golden angle keep successive kinds far apart. */
function hue(kind) {
  if (!hues.has(kind)) hues.set(kind, 275 + 137.5 * hues.size);
  return hues.get(kind);
}

/** A cell's first address, if that is on the web: no other scheme, and no path without a host. */
function webAddress(value) {
  const [first] = String(value ?? "").split(/[\s,;|]+(?=(?:https?:)?\/\/)/i);
  const address = /^(https?:)?\/\//i.test(first) && URL.parse(first, location.href);
  return address ? address.href : null;
}

function picture(value) {
  const frame = el("div", { className: "picture", ariaHidden: true });
  const src = webAddress(value);
  const onerror = () => frame.replaceChildren("The picture did not load");
  frame.append(src ? el("img", { alt: "", loading: "lazy", src, onerror }) : "No picture");
  return frame;
}

function line(...parts) {
  const text = parts.filter(Boolean).join(" · ");
  return text && el("p", { className: "hint", dir: "auto" }, text);
}

function priceTag(price, regular) {
  if (price === undefined) return null;
  const was = typeof price === "number" && regular > price && el("s", {}, money(regular));
  return el("p", { className: "price" }, typeof price === "number" ? money(price) : String(price), " ", was);
}

function details(item) {
  const known = Object.entries(item.attributes).filter(([, value]) => value !== null);
  const pairs = [...known, ["id", item.id]];
  const list = el("dl", { tabIndex: 0 }, ...pairs.map(([name, value]) => fact(name, readable(value))));
  return el("details", {}, el("summary", {}, "Details"), list);
}

export function card(item, roles) {
  const all = (...wanted) => wanted.flatMap((role) => valuesOf(item, roles, role));
  const text = (role) => all(role).join(", ");
  const year = !item.title.includes(text("year")) && text("year");
  const kinds = [...new Set(all("category").map(leaf))].slice(0, KINDS_SHOWN);
  const href = webAddress(all("link")[0]);
  const title = href
    ? el("a", { href, target: "_blank", rel: "noopener noreferrer" }, item.title)
    : item.title;
  const body = el(
    "div",
    { className: "about" },
    kinds.length > 0 && el("p", { className: "kind", dir: "auto" }, kinds.join(", ")),
    el("h3", { dir: "auto" }, title),
    line(...["artist", "author", "brand", "album"].map(text), year),
    line(text("colour"), text("size") && `Size ${text("size")}`),
    priceTag(all("price")[0], all("regular_price")[0]),
    details(item),
  );
  const node = el("li", { className: "card" }, roles.image && picture(all("image")[0]), body);
  node.dataset.id = item.id;
  node.style.setProperty("--hue", hue(kinds[0]));
  return node;
}
