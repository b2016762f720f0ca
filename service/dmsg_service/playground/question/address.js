// The question in the page's address. It follows the #, so it reaches no server's log.

/** `text` may be anything that a person has typed or cut short. */
function parsed(text) {
  try {
    return JSON.parse(text) ?? undefined;
  } catch {
    return undefined;
  }
}

export function toAddress({ question: { prompt, context, seed, fill, settings }, compare }) {
  const pairs = Object.entries({ seed, ...settings, fill, compare: compare || undefined })
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
  return `#${new URLSearchParams([context ? ["with", context.id] : ["prompt", prompt], ...pairs])}`;
}

/** The settings are unchecked: the controls take what they can of them. */
export function fromAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const value = (name) => parsed(given.get(name));
  const settings = ["size", "freshness", "budget", "max_per", "filter"].map((name) => [name, value(name)]);
  return {
    prompt: given.get("prompt") ?? "",
    context: given.get("with") ? { id: given.get("with") } : undefined,
    seed: Number.isSafeInteger(value("seed")) ? Math.abs(value("seed")) : undefined,
    fill: given.has("fill") || undefined,
    settings: { ...Object.fromEntries(settings), order: given.get("order") },
    compare: given.has("compare"),
  };
}
