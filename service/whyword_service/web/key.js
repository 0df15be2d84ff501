// The API key, and the form that asks for it.

import { keep, recall } from "./storage.js";

const form = document.querySelector("#key");
let key = recall("key", null);
let asking = null;

export const currentKey = () => key;

/** Resolves once there is a key other than the `refused` one to try. Calls that fail together share one question. */
export async function askForKey(refused) {
  if (key !== refused) return;
  asking ??= new Promise((resolve) => {
    form.hidden = false;
    document.querySelector("#key-refused").hidden = refused === null;
    form.elements.key.focus();
    form.onsubmit = (event) => {
      event.preventDefault();
      key = form.elements.key.value.trim();
      keep("key", key);
      form.reset();
      form.hidden = true;
      asking = null;
      resolve();
    };
  });
  await asking;
}
