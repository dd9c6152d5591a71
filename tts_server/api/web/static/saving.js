// Hands a file to the browser's downloads.

import { create } from "./dom.js";

let latestUrl = "";

/** A name that the server gives wins over `name`. */
export function saveUrl(url, name = "") {
  create("a", { href: url, download: name }).click();
}

export function saveBlob(blob, name) {
  URL.revokeObjectURL(latestUrl);
  saveUrl((latestUrl = URL.createObjectURL(blob)), name);
}
