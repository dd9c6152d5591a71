// A document that is to become a book: what it holds, and how it is to be read.

import { addSpeaker, castOptions, clearSpeakers } from "./cast.js";
import { chosenChapters, chosenShare, showChapters } from "./chapter-choice.js";
import { element, fillRows, onPress, whileBusy, write } from "./dom.js";
import { createJob, previewJob } from "./jobs.js";
import { showOmissions } from "./omissions.js";
import { keepBook } from "./own-books.js";
import { Problem } from "./problem.js";
import { count, duration, inLine } from "./units.js";
import { VoiceChoice } from "./voice-choice.js";
import { describeExtra } from "./wording.js";

const problem = new Problem(element("draft-problem"));
const choice = new VoiceChoice({
  voice: element("narrator"),
  speed: element("book-speed"),
  description: element("book-description"),
});

/** {file, keep, encoding, preview}. The chapters' numbers hold only for that `keep`. */
let draft = null;
let reading = new AbortController();

export async function openDraft(file) {
  write(element("draft-activity"), `Reading ${file.name}…`);
  const isRead = await read(file, [], "");
  if (isRead === null) return;
  write(element("draft-activity"), "");
  if (!isRead) return;
  showExtras(draft.preview.left_out);
  element("encoding").value = draft.preview.encoding ?? "";
  element("draft-encoding").hidden = !draft.preview.encoding;
  showCard(true);
  element("draft-title").focus();
}

/** Resolves to whether it worked, or to null if a later read has taken its place. */
async function read(file, keep, encoding) {
  reading.abort();
  const { signal } = (reading = new AbortController());
  const isRead = await problem.attempt(async () => {
    const preview = await previewJob(file, { keep: keep.join(), encoding }, signal);
    const isSameBook = draft?.file === file;
    draft = { file, keep, encoding, preview };
    write(element("draft-title"), preview.title || file.name);
    showChapters(preview, { keepChoice: isSameBook });
    showOmissions("draft-omissions", preview.omissions);
    showAbout();
  });
  return signal.aborted ? null : isRead;
}

function showAbout() {
  const { file, preview } = draft;
  const length = (preview.audio_ms * chosenShare()) / (choice.options.speed ?? 1);
  const facts = [preview.author, preview.title && file.name, length && `about ${duration(length)} of speech`];
  write(element("draft-about"), inLine(...facts));
}

function showExtras(leftOut) {
  element("draft-extras").hidden = !Object.keys(leftOut).length;
  fillRows(element("extra-choices"), "choice-row", Object.entries(leftOut), (row, [kind, words]) => {
    const [box, name, size] = row.children;
    Object.assign(box, { value: kind, checked: false });
    write(name, describeExtra(kind));
    write(size, count(words, "word"));
  });
}

async function changeExtras() {
  const boxes = [...element("extra-choices").querySelectorAll("input")];
  const keep = boxes.filter((box) => box.checked).map((box) => box.value);
  const isRead = await read(draft.file, keep, draft.encoding);
  if (isRead === false) boxes.forEach((box) => (box.checked = draft.keep.includes(box.value)));
}

async function changeEncoding() {
  const isRead = await read(draft.file, draft.keep, element("encoding").value.trim());
  if (isRead === false) element("encoding").value = draft.preview.encoding ?? draft.encoding;
}

async function start() {
  if (!chosenShare()) return problem.show({ code: "no_chapters" });
  const { file, keep, encoding } = draft;
  const what = { keep: keep.join(), encoding, chapters: chosenChapters(), format: element("book-format").value };
  write(element("draft-activity"), `Sending ${file.name}…`);
  await problem.attempt(async () => {
    const { id } = await createJob(file, { ...what, ...choice.options, ...castOptions() });
    keepBook(id, file.name);
    close();
    location.hash = `books/${id}`;
  });
  write(element("draft-activity"), "");
}

function close() {
  reading.abort();
  problem.clear();
  clearSpeakers();
  write(element("draft-activity"), "");
  draft = null;
  showCard(false);
}

function showCard(isDraft) {
  element("draft").hidden = !isDraft;
  element("drop").hidden = isDraft;
}

element("draft").onchange = showAbout;
element("extra-choices").onchange = () => whileBusy(element("start"), changeExtras);
element("encoding").onchange = () => whileBusy(element("start"), changeEncoding);
onPress(element("add-speaker"), addSpeaker);
onPress(element("start"), () => whileBusy(element("start"), start));
onPress(element("discard"), () => {
  close();
  element("choose").focus();
});
