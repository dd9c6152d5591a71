// The API key: asked for when the server wants one, and stored nowhere.

import { element, write } from "./dom.js";

const dialog = element("key-dialog");
let key = "";

export const currentKey = () => key;
export const needsKey = ({ code }) => code === "invalid_api_key" || code === "token_expired";

/** Resolves to whether the user gave one. */
export async function askForKey() {
  if (!dialog.open) {
    write(element("key-reason"), key ? "That key was not accepted. Try another." : "This server needs an API key.");
    key = element("key").value = dialog.returnValue = "";
    dialog.showModal();
  }
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (dialog.returnValue) key = element("key").value.trim();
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

element("key-cancel").onclick = () => dialog.close();
