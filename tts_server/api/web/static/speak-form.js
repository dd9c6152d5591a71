// The text and its options, which outlast a reload.

import { create, element } from "./dom.js";
import { recall, remember } from "./memory.js";
import { onStatus } from "./status.js";
import { VoiceChoice } from "./voice-choice.js";

const text = element("text");
const format = element("format");
const earlier = recall("speak", {});
const choice = new VoiceChoice(
  { voice: element("voice"), speed: element("speed"), description: element("description") },
  earlier,
);
const listeners = [];
let shownTags = "";
let toldRequest = "";

export const currentRequest = () => ({ text: text.value, ...choice.options });
export const currentFormat = () => format.value;

export function onFormChange(listener) {
  listeners.push(listener);
}

function noteChange() {
  showTags(choice.voice?.tags ?? []);
  const request = JSON.stringify([currentRequest(), format.value]);
  if (request !== toldRequest) listeners.forEach((listener) => listener());
  toldRequest = request;
}

function save() {
  // Until the voices are listed, their controls are empty and say nothing of what the user wants.
  remember("speak", { ...(!choice.voice && earlier), ...currentRequest(), format: format.value });
}

function showTags(tags) {
  if (tags.join() === shownTags) return;
  shownTags = tags.join();
  const buttons = tags.map((tag) => {
    const button = create("button", { className: "small", textContent: `<${tag}>`, onclick: () => insert(`<${tag}>`) });
    button.setAttribute("aria-label", `Insert ${tag}`);
    return button;
  });
  element("tags").replaceChildren(...buttons);
  element("tags").hidden = !tags.length;
}

/** Put a word at the cursor, with spaces around it. */
function insert(word) {
  const place = text.selectionEnd;
  const before = /\S/.test(text.value[place - 1] ?? "") ? " " : "";
  const after = /\s/.test(text.value[place] ?? "") ? "" : " ";
  text.focus();
  text.setSelectionRange(place, place);
  // Unlike setRangeText, this can be undone.
  document.execCommand("insertText", false, before + word + after);
}

text.value = earlier.text ?? text.value;
text.setSelectionRange(text.value.length, text.value.length);
format.value = earlier.format ?? format.value;
element("speak-view").addEventListener("input", () => {
  save();
  noteChange();
});
onStatus(noteChange);
