// The same question on the built-in search, beside the slate.

import { catalog } from "../catalog/schema.js";
import { $, button, el, setChildren } from "../dom.js";
import { problem } from "../messages.js";
import { idsOf, post, requestFor, shown, state } from "./asking.js";
import { card } from "./cards.js";
import { headingOf, shortness, summaryOf } from "./wording.js";

let pending = null;

export async function showComparison() {
  const on = state.compare && shown !== null;
  $("compare").checked = state.compare;
  $("sides").classList.toggle("compared", on);
  pending?.abort();
  if (!on) return $("search-cards").replaceChildren();
  const { signal } = (pending = new AbortController());
  // Search gets the pins and dismissals, but not the cards that were only held in place.
  const request = requestFor({ ...shown.state, draw: { include: idsOf(shown.state.pinned) } });
  $("search").ariaBusy = true;
  const { body: slate, error } = await post("slate?model=search", request, signal).catch((error) => ({
    error,
  }));
  if (signal.aborted) return;
  $("search").ariaBusy = false;
  $("search-cards").replaceChildren(...(slate?.items ?? []).map((item) => card(item, catalog.roles)));
  if (error) {
    $("search-summary").textContent = "";
    return setChildren($("search-remarks"), [
      problem(headingOf(error), error, button("Try again", showComparison)),
    ]);
  }
  const shared = idsOf(slate.items).filter((id) => idsOf(shown.items).includes(id));
  const remark = shortness({ slate, request });
  $("search-summary").textContent = `${summaryOf(slate, request)} · ${shared.length} in both`;
  setChildren($("search-remarks"), [remark && el("p", { className: "notice" }, remark)]);
}
