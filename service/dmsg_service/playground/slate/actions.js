// What each button and control does to the question.

import { $, quoted } from "../dom.js";
import { toast } from "../messages.js";
import { focusOnFault, readControls, writeControls } from "../question/controls.js";
import {
  ask,
  brief,
  failure,
  idsOf,
  isBlank,
  isCurrent,
  isPinned,
  send,
  settle,
  shown,
  state,
  update,
} from "./asking.js";

const MOST_SEEN = 1000; // ids that Regenerate excludes

/** The page chooses the seed, since JavaScript would round a 64-bit one from the service. */
export const newSeed = () => Math.floor(Math.random() * 1e6);

export const afresh = (question, compare) => ({
  question,
  pinned: [],
  dismissed: [],
  seen: [],
  draw: { include: [] },
  compare,
});

const others = (items, id) => items.filter((item) => item.id !== id);
const typedAnother = () => $("prompt").value.trim() !== "" && $("prompt").value !== state.question.prompt;

/** Draws every card anew, but for the pinned ones. */
export function redraw(changes = {}, next = state) {
  const question = { ...next.question, ...changes };
  return ask({ ...next, question, seen: [], draw: { include: idsOf(next.pinned) } });
}

/** A new subject, which no pin or dismissal follows. Back returns to the last one. */
export function start(prompt, context) {
  const settings = readControls();
  if (!settings) return focusOnFault();
  $("prompt").value = prompt;
  if (!isBlank(state.question)) history.pushState(null, "");
  return ask(afresh({ prompt, context, seed: newSeed(), settings }, state.compare));
}

export function goesWith(item) {
  $("slate-heading").focus();
  return start("", brief(item));
}

export function reword(prompt) {
  $("prompt").value = prompt;
  return redraw({ prompt });
}

/** The seed stays, so that what changes in the slate is the control's own effect. */
export function applyControls() {
  const [settings, before] = [readControls(), state.question.settings];
  const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
  if (!settings || same(settings, before)) return;
  if (typedAnother()) return start($("prompt").value);
  if (!isCurrent() || !same(settings, { ...before, order: settings.order })) return redraw({ settings });
  return ask({ ...state, question: { ...state.question, settings }, draw: { ...state.draw, places: [] } });
}

export function changeControls(changes) {
  writeControls({ ...state.question.settings, ...changes });
  return redraw({ settings: readControls() });
}

/** Generate and Regenerate. */
export function generate() {
  if (typedAnother()) return start($("prompt").value);
  if (isBlank(state.question)) return $("prompt").focus();
  if (!readControls()) return focusOnFault();
  $("prompt").value = state.question.prompt;
  return isCurrent() && shown.items.length > 0 ? regenerate() : redraw({ seed: newSeed() });
}

/** A new seed often gives the same items. Then half of the cards make way for items not yet seen. */
async function regenerate() {
  const [before, seen] = [shown, state.seen.slice(-MOST_SEEN)];
  const pins = idsOf(state.pinned);
  if (pins.length === state.question.settings.size)
    return toast("Every card is pinned. Unpin one to make room.");
  const question = { ...state.question, seed: newSeed() };
  const attempt = (draw) => send({ ...state, question, draw });
  const isStale = (answer) => answer && !answer.error && answer.items.every(({ id }) => seen.includes(id));

  let answer = await attempt({ include: pins });
  const loose = idsOf(before.items).filter((id) => !pins.includes(id));
  for (const kept of new Set([loose.length >> 1, 0])) {
    if (!isStale(answer)) break;
    const include = [...pins, ...loose.slice(0, kept)];
    answer = await attempt({ include, exclude: seen.filter((id) => !include.includes(id)) });
  }
  if (isStale(answer)) {
    update({ ...state, seen: [] });
    settle(before);
    const { filter, budget, max_per } = question.settings;
    const advice = filter || budget !== undefined || max_per ? "loosen the controls" : "try other words";
    return toast(`Nothing new: you have seen every item that suits. For others, ${advice}.`);
  }
  const ranOut = answer?.request.exclude && answer.items?.length < before.items.length;
  if (ranOut) answer = await attempt({ include: idsOf(answer.items) });
  if (answer && !answer.error) update({ ...state, question, draw: answer.state.draw });
  settle(answer);
}

/** A pin changes no card now. It holds its card through every later draw. */
export function togglePin(item) {
  if (isPinned(item.id)) return unpin([item]);
  const next = { ...state, pinned: [...state.pinned, brief(item)] };
  return isCurrent() ? update(next) : redraw({}, next);
}

export function unpin(items) {
  const next = { ...state, pinned: state.pinned.filter(({ id }) => !idsOf(items).includes(id)) };
  return failure ? redraw({}, next) : update(next);
}

/** The other cards are included in the request, so only this one changes. */
export async function dismiss(item) {
  if (idsOf(state.dismissed).includes(item.id)) return;
  const places = idsOf(shown.items);
  const dismissed = [...state.dismissed, { ...brief(item), place: places.indexOf(item.id) }];
  const next = { ...state, dismissed, pinned: others(state.pinned, item.id) };
  if (!isCurrent()) return redraw({}, next);
  const include = places.filter((id) => !idsOf(dismissed).includes(id));
  await ask({ ...next, draw: { include, size: places.length, places } });
  if (!failure && shown.state.dismissed === dismissed && shown.items.length < places.length) {
    toast(`Nothing else fits in place of ${quoted(item.title)}.`);
  }
}

/** The item takes its old place back: beside the others if there is room, or else from an unpinned card. */
export async function restore(item) {
  const next = { ...state, dismissed: others(state.dismissed, item.id) };
  if (!isCurrent()) return redraw({}, next);
  const [before, ids] = [shown, idsOf(shown.items)];
  const loose = (id) => id !== undefined && !isPinned(id);
  const yielding = loose(ids[item.place]) ? item.place : ids.findLastIndex(loose);
  const choices = [
    ids.length < state.question.settings.size && ids.toSpliced(item.place, 0, item.id),
    yielding >= 0 && ids.with(yielding, item.id),
  ];
  update(next);
  for (const places of choices.filter(Boolean)) {
    const draw = { include: places, size: places.length, places };
    const answer = await send({ ...next, draw });
    if (answer?.error?.status === 422) continue;
    if (answer) update({ ...state, draw });
    return settle(answer);
  }
  settle(before);
  toast(`${quoted(item.title)} is no longer dismissed, but the pins and controls leave it no place.`);
}
