// The last request, as a command for a POSIX shell.

import { url } from "./api.js";
import { $ } from "../dom.js";
import { hasKey } from "./key.js";

const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function showCurl(request) {
  const json = JSON.stringify(request, null, 1).replace(/\n */g, " "); // spaced, so that it wraps well
  const words = [
    `curl ${quote(url("slate"))}`,
    "-H 'Content-Type: application/json'",
    hasKey() && '-H "Authorization: Bearer $DMSG_API_KEY"',
    `-d ${quote(json)}`,
  ];
  $("curl").textContent = words.filter(Boolean).join(" \\\n  ");
  $("copied").textContent = "";
}

$("copy").onclick = async () => {
  try {
    await navigator.clipboard.writeText($("curl").textContent);
    $("copied").textContent = "Copied";
  } catch {
    // Browsers offer the clipboard only over HTTPS and on loopback.
    getSelection().selectAllChildren($("curl"));
    $("copied").textContent = "Selected: now copy it";
  }
};
