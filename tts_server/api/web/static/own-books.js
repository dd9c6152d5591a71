// The books that this browser has started. A server without keys lists none, so their ids are the only way back.

import { recall, remember } from "./memory.js";

/** Each is {id, name}, the newest first. */
export const ownBooks = () => recall("books", []);

export function keepBook(id, name) {
  if (!ownBooks().some((book) => book.id === id)) remember("books", [{ id, name }, ...ownBooks()]);
}

export function forgetBook(id) {
  remember("books", ownBooks().filter((book) => book.id !== id));
}

export function titleOf({ id, title, file_name: fileName }) {
  return title || fileName || ownBooks().find((book) => book.id === id)?.name || "Untitled";
}
