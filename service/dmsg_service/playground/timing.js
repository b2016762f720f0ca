// Where one request's time went, and the service's rolling percentiles.

import { $, count, el, fact } from "./dom.js";

const STAGES = {
  queue: "Waiting for a sampler",
  encode: "Turning the prompt into a vector",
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

/** `stats` is the reply to GET /stats, or null when there was none. */
export function showLive(stats) {
  $("live").classList.toggle("up", stats !== null);
  if (!stats?.requests) {
    $("live").textContent = stats ? "Idle" : "Offline";
    $("percentiles").textContent = "";
    return;
  }
  $("live").textContent = `P99 ${ms(stats.p99_ms)}`;
  $("percentiles").textContent =
    `${count(stats.requests, "request")} in ${stats.window_s} s: ` +
    `P50 ${ms(stats.p50_ms)}, P95 ${ms(stats.p95_ms)}, P99 ${ms(stats.p99_ms)}`;
}
