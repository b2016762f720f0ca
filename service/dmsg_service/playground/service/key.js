// The API key: asked for when the service refuses a call, and held only in memory.

import { call } from "./api.js";
import { $ } from "../dom.js";

let key = "";
let asking = null; // one question, shared by every call that waits for it

export const hasKey = () => key !== "";

function askForKey() {
  $("key-reason").textContent = key ? "The service refused that key." : "This service needs an API key.";
  $("key-form").hidden = false;
  $("api-key").focus();
  return new Promise((resolve) => {
    $("key-form").onsubmit = (event) => {
      event.preventDefault();
      key = $("api-key").value.trim();
      asking = null;
      $("key-form").reset();
      $("key-form").hidden = true;
      $("prompt").focus();
      resolve();
    };
  });
}

/** `call`, repeated until the service accepts the key. */
export async function callWithKey(path, options) {
  for (;;) {
    const token = key;
    try {
      return await call(path, { ...options, token });
    } catch (error) {
      if (error.status !== 401) throw error;
      if (token === key) await (asking ??= askForKey());
    }
  }
}
