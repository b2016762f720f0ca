// Taking back one thing that the service understood, by changing the words that said it.

const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");

/** A limit's words are cut. A corrected word is put in quotes, which keep it as typed. */
export function without(prompt, { kind, words }) {
  const whole = new RegExp(`(?<![\\p{L}\\p{N}])${escaped(words)}(?![\\p{L}\\p{N}])`, "u");
  return prompt
    .replace(whole.test(prompt) ? whole : words, () => (kind === "spelling" ? `"${words}"` : ""))
    .replace(/\s+/g, " ")
    .replace(/,? ?,/g, ",")
    .replace(/^[ ,]+|[ ,]+(and|but)?[ ,]*$/g, "");
}
