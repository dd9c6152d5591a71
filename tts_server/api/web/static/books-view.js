// Takes a document, by choice or by drop, above the list of books.

import { openDraft } from "./book-draft.js";
import { element, onPress } from "./dom.js";

export { showShelf as enter, stopShelf as leave } from "./shelf.js";

const picker = element("file");
const hasFiles = (event) => event.dataTransfer.types.includes("Files");

onPress(element("choose"), () => picker.click());
picker.onchange = () => {
  const [file] = picker.files;
  picker.value = ""; // Otherwise the same file could not be chosen again.
  if (file) openDraft(file);
};

// Anywhere on the page, since a browser would leave it to show a file that is dropped beside the target.
document.ondragover = (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  document.body.classList.remove("dragging");
  if (!hasFiles(event)) return;
  event.preventDefault();
  location.hash = "books";
  const [file] = event.dataTransfer.files;
  if (file) openDraft(file);
};
