// Building the page. Strings only ever become text nodes, so nothing in a catalog can act as markup.

export const $ = (id) => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

/** A name and its value, for a <dl>. The tooltips show whatever the layout cuts. */
export const fact = (name, value) =>
  el("div", {}, el("dt", { title: name }, name), el("dd", { title: value, dir: "auto" }, value));

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const problem = (heading, error, ...rest) =>
  el(
    "div",
    { className: "notice problem" },
    el("strong", {}, heading),
    el("p", {}, error.message),
    ...rest,
    error.requestId && el("p", { className: "hint" }, `Request id ${error.requestId}`),
  );
