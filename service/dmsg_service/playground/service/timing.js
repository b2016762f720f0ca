// Where one request's time went, and the service's rolling percentiles.

import { $, count, el, fact } from "../dom.js";

const STAGES = {
  queue: "Waiting for a sampler",
  encode: "Reading the prompt and finding the candidates",
  sample: "The diffusion steps",
  round: "Choosing catalog items",
  other: "Reading the request and handing over the slate",
};

const ms = (value) => `${value.toFixed(value < 100 ? 1 : 0)}\u00a0ms`;

/** `header` is Server-Timing: "queue;dur=0.1, encode;dur=0.8, ..., total;dur=6.2". */
export function showTiming(header) {
  $("timing").hidden = !header; // some proxies drop it
  if (!header) return;
  const spent = Object.fromEntries(
    [...header.matchAll(/(\w+);dur=([\d.]+)/g)].map(([, name, dur]) => [name, +dur]),
  );
  spent.other = Math.max(0, spent.total - spent.queue - spent.encode - spent.sample - spent.round);
  $("total").textContent = ms(spent.total);
  $("stage-bar").replaceChildren();
  $("stages").replaceChildren();
  for (const [name, meaning] of Object.entries(STAGES)) {
    const part = el("span", { className: name, title: meaning });
    part.style.width = `${(100 * spent[name]) / spent.total}%`;
    $("stage-bar").append(part);
    $("stages").append(Object.assign(fact(name, ms(spent[name])), { className: name }));
  }
}

function showBadge(text, up, percentiles = "") {
  $("live").classList.toggle("up", up);
  $("live").textContent = text;
  $("percentiles").textContent = percentiles;
}

/** `stats` is the reply to GET /stats. */
export function showUp({ requests, window_s, p50_ms, p95_ms, p99_ms }) {
  if (!requests) return showBadge("Ready", true);
  const percentiles = `P50 ${ms(p50_ms)}, P95 ${ms(p95_ms)}, P99 ${ms(p99_ms)}`;
  showBadge(`P99 ${ms(p99_ms)}`, true, `${count(requests, "request")} in ${window_s} s: ${percentiles}`);
}

export const showDown = ({ code }) =>
  showBadge({ offline: "Offline", timeout: "Not answering" }[code] ?? "Unavailable", false);
