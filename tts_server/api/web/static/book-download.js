// Saves a book's files.

import { currentKey } from "./key.js";
import { titleOf } from "./own-books.js";
import { saveBlob, saveUrl } from "./saving.js";
import { askFile, askHeaders } from "./server.js";

const MAX_BYTES_TO_RENAME = 2 ** 28;

/** A link goes straight to the disk, but cannot carry a key, say why it fails, or change the server's file name. */
export async function saveResult(job, route) {
  const path = `v1/jobs/${job.id}/${route}`;
  if (!currentKey()) {
    const headers = await askHeaders(path);
    const size = Number(headers.get("Content-Length") ?? Infinity);
    if (!nameIn(headers).includes(job.id) || size > MAX_BYTES_TO_RENAME) return saveUrl(path);
  }
  const { blob, headers } = await askFile(path);
  // The server names an untitled book by its id.
  saveBlob(blob, nameIn(headers).replace(job.id, () => titleOf(job).replace(/\.\w+$/, "")));
}

function nameIn(headers) {
  const [, encoded, plain] = headers.get("Content-Disposition").match(/filename(?:\*=utf-8''(.+)|="(.+)")/i);
  return plain ?? decodeURIComponent(encoded);
}
