// Taking up a question again: after a reload, Back, or a change of catalog.

import { catalog, familyOf } from "../catalog/schema.js";
import { $, quoted } from "../dom.js";
import { toast } from "../messages.js";
import { fromAddress } from "../question/address.js";
import { readControls, writeControls } from "../question/controls.js";
import { afresh, newSeed } from "./actions.js";
import { ask, idsOf, isBlank, shown, state, takeUp } from "./asking.js";

/** The item as the catalog now has it, or undefined. Another catalog may use its id for something else. */
async function current({ id, title, ...rest }) {
  const family = await familyOf(id).catch(() => [{ title }]); // the slate's own request will report the fault
  const same = family.find((member) => title === undefined || member.title === title);
  return same && { id, title: same.title ?? id, ...rest };
}

const surviving = async (items) => (await Promise.all(items.map(current))).filter(Boolean);

/** Asks again, without the items and settings that the catalog no longer has. */
async function resume(settings) {
  const old = state;
  const { context } = old.question;
  const cardOf = (id) => shown?.items.find((item) => item.id === id) ?? { id };
  const [[kept], pinned, dismissed, held] = await Promise.all(
    [context ? [context] : [], old.pinned, old.dismissed, old.draw.include.map(cardOf)].map(surviving),
  );
  if (state.question !== old.question) return; // the user has moved on
  if (state !== old) return resume(settings);
  const whole = held.length === old.draw.include.length;
  const draw = whole ? old.draw : { include: idsOf(pinned) };
  ask({ ...old, question: { ...old.question, context: kept, settings }, pinned, dismissed, draw });
  const gone = [
    ...old.pinned.filter(({ id }) => !idsOf(pinned).includes(id)),
    ...(context && !kept ? [context] : []),
  ];
  if (gone.length > 0) {
    toast(
      `No longer for sale in this catalog: ${gone.map(({ id, title }) => quoted(title ?? id)).join(", ")}.`,
    );
  }
}

/** From the tab's history, or else the address. With no question there, `example` is asked. */
export function resumeFromAddress(example = "") {
  if (history.state && history.state.sample !== catalog.sample) return startOver(example);
  const { compare, ...linked } = fromAddress();
  const old = history.state ?? afresh({ ...linked, seed: linked.seed ?? newSeed() }, compare);
  writeControls(old.question.settings);
  if (!readControls()) writeControls({});
  const prompt = isBlank(old.question) ? example : old.question.prompt;
  $("prompt").value = prompt;
  const settings = readControls();
  takeUp({ ...old, question: { ...old.question, prompt, settings } });
  return resume(settings);
}

export function resumeOnNewVersion() {
  if (!readControls()) writeControls(state.question.settings);
  if (!readControls()) writeControls({});
  return resume(readControls());
}

/** For a catalog that the old question has nothing to do with. */
export function startOver(example = "") {
  writeControls({});
  $("prompt").value = example;
  ask(afresh({ prompt: example, seed: newSeed(), settings: readControls() }, state?.compare ?? false));
}
