// What is being asked, and the last answers to it. Events on `news` say when either changes.

import { catalog, familyOf } from "../catalog/schema.js";
import { released } from "../clicks.js";
import { toAddress } from "../question/address.js";
import { callWithKey } from "../service/key.js";

export const news = new EventTarget();

/**
 * Replaced whole at each change, and kept in the tab's history:
 * - question: the prompt or the `context` item, the seed, `fill`, and the controls' `settings`
 * - pinned, dismissed: items, as id and title; a dismissed one also has its `place` among the cards
 * - seen: the ids shown for this question, which Regenerate gets away from
 * - draw: this request's `include`, any further `exclude`, its own `size`, and the `places` that cards keep
 * - compare: whether search is shown too
 */
export let state = null;
export let shown = null; // the last good answer
export let failure = null; // the last answer, if it was an error

let pending = null;

export const idsOf = (items) => items.map(({ id }) => id);
export const brief = ({ id, title }) => ({ id, title });
export const isPinned = (id) => state.pinned.some((item) => item.id === id);
export const isBlank = ({ prompt, context }) => prompt.trim() === "" && !context;

/** Whether the cards on screen answer the present question. */
export const isCurrent = () => shown?.state.question === state.question;

export function update(next) {
  state = next;
  history.replaceState({ ...state, sample: catalog.sample }, "", toAddress(state));
  news.dispatchEvent(new Event("asked"));
}

/** For a question that is about to be asked: no answer to the last one may land on it. */
export function takeUp(next) {
  pending?.abort();
  update(next);
  news.dispatchEvent(new Event("sent"));
}

export function requestFor({ question: { prompt, context, seed, fill, settings }, dismissed, draw }) {
  const unlessEmpty = (list) => (list.length > 0 ? list : undefined);
  return {
    prompt: prompt || undefined,
    context: context && [context.id],
    seed,
    ...settings,
    size: draw.size ?? settings.size,
    fill,
    include: unlessEmpty(draw.include),
    exclude: unlessEmpty([...idsOf(dismissed), ...(draw.exclude ?? [])]),
  };
}

export const post = (path, request, signal) =>
  callWithKey(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(request),
    signal,
  });

/** Items keep their places, and newcomers take those left empty. */
function arranged(items, places = []) {
  const newcomers = items.filter(({ id }) => !places.includes(id));
  const placed = places.map((id) => items.find((item) => item.id === id) ?? newcomers.shift());
  return [...placed.filter(Boolean), ...newcomers];
}

/** Resolves to an answer, with `items` or an `error`; or to null if a later request has overtaken it. */
export async function send(asked) {
  pending?.abort();
  const { signal } = (pending = new AbortController());
  const answer = { state: asked, request: requestFor(asked) };
  news.dispatchEvent(new Event("sent"));
  try {
    const { body: slate, headers } = await post("slate", answer.request, signal);
    const items = arranged(slate.items, asked.draw.places);
    Object.assign(answer, { slate, items, timing: headers.get("Server-Timing") });
    await followPins(items);
  } catch (error) {
    answer.error = error;
  }
  await released();
  return signal.aborted ? null : answer;
}

/** Under a filter, a pinned product can come back as one of its variants. */
async function followPins(items) {
  for (const pin of state.pinned.filter(({ id }) => !idsOf(items).includes(id))) {
    const family = idsOf(await familyOf(pin.id));
    const heir = items.find(({ id }) => family.includes(id));
    if (heir) update({ ...state, pinned: state.pinned.map((each) => (each === pin ? brief(heir) : each)) });
  }
}

/** Puts an answer on the page. An error leaves the cards as they were. */
export function settle(answer) {
  if (!answer) return;
  failure = answer.error ? answer : null;
  if (!failure) {
    shown = answer;
    update({ ...state, seen: [...new Set([...state.seen, ...idsOf(answer.items)])] });
  }
  news.dispatchEvent(new Event("answered"));
}

function clear() {
  pending?.abort();
  shown = failure = null;
  news.dispatchEvent(new Event("answered"));
}

export async function ask(next) {
  update(next);
  if (isBlank(next.question)) return clear();
  const answer = await send(next);
  // A card that was only held in place is let go, if an edit to the catalog has ruled it out.
  const held = next.draw.include.some((id) => !isPinned(id));
  if (held && answer?.error?.status === 422) return ask({ ...state, draw: { include: idsOf(state.pinned) } });
  settle(answer);
}
