// Asks how a sentence or a name should be. Each `redo` gets the body of a redo request, and sends it.

import { element } from "./dom.js";
import { FormDialog } from "./form-dialog.js";

const sentenceDialog = new FormDialog(element("sentence-dialog"));
const nameDialog = new FormDialog(element("name-dialog"));
const [sentence, written, said] = ["sentence", "written", "said"].map(element);
let openedFor = null;

export function correctSentence({ index, text, revision }, redo) {
  // A slip on Escape should not cost the edit.
  if (text !== openedFor) sentence.value = openedFor = text;
  sentenceDialog.open(async () => {
    await redo({ segments: [index], revision, ...(sentence.value !== text && { text: sentence.value }) });
    openedFor = null;
  });
}

export function correctName(redo) {
  written.value = getSelection().toString().trim() || written.value;
  nameDialog.open(async () => {
    await redo({ pronunciations: { [written.value.trim()]: said.value.trim() } });
    written.value = said.value = "";
  });
}
