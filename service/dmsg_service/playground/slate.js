// Asking for a slate, and showing it or the reason why there is none.

import { showCards } from "./cards.js";
import { readControls } from "./controls.js";
import { showCurl } from "./curl.js";
import { $, count, el, problem } from "./dom.js";
import { callWithKey } from "./key.js";
import { dismissed, pinned, showPicks } from "./picks.js";
import { showTiming } from "./timing.js";

const HEADINGS = {
  0: "No connection",
  422: "The service cannot fill this request",
  429: "The service is busy",
  503: "The service is busy",
};

let asked = null; // the prompt and the seed
let shown = null; // the last slate: its prompt and its ids
let pending = null;

const cardActions = {
  onPin({ id, title }) {
    if (!pinned.delete(id)) pinned.set(id, title);
    showPicks(refresh);
  },
  onDismiss({ id, title }) {
    pinned.delete(id);
    dismissed.set(id, title);
    refresh();
  },
};

/** A new draw. The page chooses the seed, since JavaScript would round a 64-bit one from the service. */
export function generate(prompt = asked.prompt) {
  asked = { prompt, seed: Math.floor(Math.random() * 1e6) };
  return refresh();
}

/** The same draw under the present controls, so that a change shows its own effect and no other. */
export async function refresh() {
  if (!asked) return;
  const ids = (picks) => (picks.size > 0 ? [...picks.keys()] : undefined);
  const request = { ...asked, ...readControls(), include: ids(pinned), exclude: ids(dismissed) };
  pending?.abort();
  const { signal } = (pending = new AbortController());
  $("slate").ariaBusy = true;
  showPicks(refresh);
  const reply = await callWithKey("slate", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(request),
    signal,
  }).catch((error) => ({ error }));
  if (signal.aborted) return; // a newer request has the page now

  $("slate").ariaBusy = false;
  $("welcome").hidden = true;
  $("regenerate").hidden = $("inspection").hidden = false;
  showCurl(request);
  showTiming(reply.error ? null : reply.headers.get("Server-Timing"));
  if (reply.error) showError(reply.error);
  else showSlate(request, reply.body);
  $("slate").dispatchEvent(new Event("answered"));
}

function showSlate(request, slate) {
  const ids = slate.items.map(({ id }) => id);
  const newIds = new Set(shown?.prompt === request.prompt ? ids.filter((id) => !shown.ids.includes(id)) : []);
  shown = { prompt: request.prompt, ids };
  $("summary").textContent = count(ids.length, "item") + (newIds.size > 0 ? `, ${newIds.size} new` : "");
  $("problem").replaceChildren();
  $("remarks").replaceChildren(
    ...remarks(request, slate).map((text) => el("p", { className: "notice" }, text)),
  );
  showCards(slate.items, newIds, cardActions);
}

function remarks(request, { items, truncated }) {
  const remedies = [
    request.filter && "loosen the filters",
    request.max_per && "lift the “One item per” limit",
    request.exclude && "restore dismissed items",
  ].filter(Boolean);
  const found =
    items.length > 0 ? `Only ${count(items.length, "item")} of the ${request.size} asked for` : "No item";
  const remedy =
    remedies.length > 0 ? `For more, ${remedies.join(" or ")}.` : "The catalog has no other distinct items.";
  return [
    items.length < request.size && `${found} qualified. ${remedy}`,
    truncated && "The prompt is longer than the model reads, so only its start counted.",
  ].filter(Boolean);
}

function showError(error) {
  const way =
    error.status === 422
      ? error.field === "include" &&
        el("p", {}, "The pinned items are the cause. Unpin one below, or change the controls.")
      : el("button", { className: "small", onclick: refresh }, "Try again");
  $("summary").textContent = "";
  $("problem").replaceChildren(problem(HEADINGS[error.status] ?? "The request failed", error, way));
  $("remarks").replaceChildren();
  showCards([]);
}
