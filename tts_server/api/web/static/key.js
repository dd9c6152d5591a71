// The API key: asked for when the server wants one, and stored nowhere.

import { element, write } from "./dom.js";

const dialog = element("key-dialog");
const listeners = [];
let key = "";

export const currentKey = () => key;
export const needsKey = ({ code }) => code === "invalid_api_key" || code === "token_expired";

export function onKeyGiven(listener) {
  listeners.push(listener);
}

/** Resolves to whether the user gave one. */
export async function askForKey() {
  if (!dialog.open) {
    write(element("key-reason"), key ? "That key was not accepted. Try another." : "This server needs an API key.");
    key = element("key").value = dialog.returnValue = "";
    dialog.showModal();
  }
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  return Boolean(dialog.returnValue);
}

/** Run `action`, and again with each key that the user gives, until one is accepted. */
export async function withKey(action) {
  for (;;) {
    try {
      return await action();
    } catch (failure) {
      if (!(needsKey(failure) && (await askForKey()))) throw failure;
    }
  }
}

dialog.onclose = () => {
  if (!dialog.returnValue) return;
  key = element("key").value.trim();
  listeners.forEach((listener) => listener());
};
element("key-cancel").onclick = () => dialog.close();
