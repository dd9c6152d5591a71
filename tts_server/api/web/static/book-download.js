// Saves a book's files.

import { currentKey } from "./key.js";
import { saveBlob, saveUrl } from "./saving.js";
import { askFile, checkFile } from "./server.js";

/** A link goes straight to the disk, but cannot carry a key or say why it fails. */
export async function saveResult(job, route) {
  const path = `v1/jobs/${job.id}/${route}`;
  if (!currentKey()) return checkFile(path).then(() => saveUrl(path));
  const { blob, headers } = await askFile(path);
  saveBlob(blob, nameIn(headers));
}

function nameIn(headers) {
  const [, encoded, plain] = headers.get("Content-Disposition").match(/filename(?:\*=utf-8''(.+)|="(.+)")/i);
  return plain ?? decodeURIComponent(encoded);
}
