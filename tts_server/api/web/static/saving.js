// Hands a file to the browser's downloads.

import { create } from "./dom.js";

// A browser may first ask the user whether, or where, to save.
const KEEP_BLOB_MS = 60_000;

/** A name that the server gives wins over `name`. */
export function saveUrl(url, name = "") {
  create("a", { href: url, download: name }).click();
}

export function saveBlob(blob, name) {
  const url = URL.createObjectURL(blob);
  saveUrl(url, name);
  setTimeout(() => URL.revokeObjectURL(url), KEEP_BLOB_MS);
}
