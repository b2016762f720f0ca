// Messages that must be seen. They float at the foot of the window, wherever the page is scrolled to.

import { $, el, hint } from "./dom.js";

const sentence = (text) =>
  text.replace(/^\p{Ll}(?=\p{L}* )/u, (first) => first.toUpperCase()).replace(/[^.!?]$/, "$&.");

/** `tone` is "problem", "warning", "done" or "". */
export const notice = (tone, heading, ...rest) =>
  el("div", { className: `notice ${tone}` }, heading && el("strong", {}, heading), ...rest);

export const problem = (heading, error, ...rest) =>
  notice(
    "problem",
    heading,
    el("p", {}, sentence(error.message)),
    error.status >= 500 && error.requestId && hint(`Request id ${error.requestId}`),
    ...rest,
  );

export function clearToast() {
  if ($("toast").contains(document.activeElement)) $("slate-heading").focus({ preventScroll: true });
  $("toast").replaceChildren();
}

export function toast(message) {
  const node = typeof message === "string" ? notice("", "", el("p", {}, message)) : message;
  node.append(el("button", { className: "close", ariaLabel: "Close message", onclick: clearToast }, "×"));
  $("toast").replaceChildren(node);
}

/** For a message that has a place of its own on the page. */
export function toastIfUnseen(place, message) {
  const { top, bottom } = place.getBoundingClientRect();
  if (!place.checkVisibility() || top < 0 || Math.min(bottom, top + 60) > innerHeight) toast(message);
}
