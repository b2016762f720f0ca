// Building the page. Strings only ever become text nodes, so nothing in a catalog can act as markup.

export const $ = (id) => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

/** Leaves alone the nodes that are in place already, so that they keep the focus and a click under way. */
export function setChildren(parent, children) {
  const nodes = children.filter(Boolean);
  for (const node of [...parent.childNodes]) if (!nodes.includes(node)) node.remove();
  nodes.forEach((node, at) => {
    if (parent.children[at] !== node) parent.insertBefore(node, parent.children[at] ?? null);
  });
}

/** A name and its value, for a <dl>. */
export const fact = (name, value) => el("div", {}, el("dt", {}, name), el("dd", { dir: "auto" }, value));

export const hint = (text) => el("p", { className: "hint" }, text);

export const button = (label, onclick) =>
  el("button", { type: "button", className: "small", onclick }, label);

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const quoted = (text) => `“${text}”`;
