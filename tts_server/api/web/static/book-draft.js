// A document that is to become a book: what it holds, what may go wrong, and how it is to be read.

import { castOptions, clearCast, showSpeakers } from "./cast.js";
import { chosenChapters, chosenLength, isAnyChosen, showChapters } from "./chapter-choice.js";
import { element, enable, fillRows, onPress, write } from "./dom.js";
import { describeWarning } from "./error-wording.js";
import { createJob, deleteJob, previewJob } from "./jobs.js";
import { showOmissions } from "./omissions.js";
import { OutputFields } from "./output-fields.js";
import { forgetBook, keepBook } from "./own-books.js";
import { Problem } from "./problem.js";
import { RareNames } from "./rare-names.js";
import { count, duration, inLine } from "./units.js";
import { VoiceChoice, voiceNamed } from "./voice-choice.js";
import { describeExtra } from "./wording.js";

const problem = new Problem(element("draft-problem"));
const output = new OutputFields(element("book-format"), element("draft-output"));
const choice = new VoiceChoice({
  voice: element("narrator"),
  speed: element("book-speed"),
  description: element("book-description"),
});
const names = new RareNames(() => choice.options);

/**
 * The `file` and its `preview`, with the `keep` and `encoding` on which the chapters' numbers depend. `checked` is what
 * `checkedFor` gave for that preview, and `refusals` what it gave for those that failed.
 */
let draft = null;
let reading = new AbortController();
/** The latest read. Each waits for the one before, and Start waits for all. */
let reads = Promise.resolve();

export async function openDraft(file) {
  reading.abort();
  const { signal } = (reading = new AbortController());
  write(element("draft-activity"), `Reading ${file.name}…`);
  await problem.attempt(async () => {
    const preview = await previewJob(file, {}, signal);
    draft = { file, preview, keep: "", encoding: "", checked: checkedFor({}), refusals: [] };
    showNewDraft();
  });
  if (signal.aborted) return;
  write(element("draft-activity"), "");
  if (draft?.file === file) readAgain();
}

function showNewDraft() {
  const { preview } = draft;
  clearCast();
  names.clear();
  output.reset({ ...preview, format: element("book-format").value });
  choice.preferLanguage(preview.language);
  showExtras(preview.left_out);
  element("encoding").value = preview.encoding ?? "";
  element("draft-encoding").hidden = !preview.encoding;
  showPreview({ keepChoice: false });
  for (const fold of element("draft").querySelectorAll("details")) fold.open = false;
  element("draft-cast").open = preview.speakers.length > 0;
  enable(element("start"), true);
  showCard(true);
  element("draft-title").focus();
}

function showPreview({ keepChoice }) {
  const { file, preview } = draft;
  write(element("draft-title"), preview.title || file.name);
  fillRows(element("draft-warnings"), "warning-row", preview.problems, (row, each) => write(row, describeWarning(each)));
  showChapters(preview, { keepChoice });
  showOmissions("draft-omissions", preview.omissions);
  showSpeakers(preview.speakers);
  names.show(preview);
  output.suggestTags(preview);
  showAbout();
}

function showAbout() {
  const { file, preview } = draft;
  const length = chosenLength(preview) / (choice.options.speed ?? 1);
  const facts = [preview.author, preview.title && file.name, length && `about ${duration(length)} of speech`];
  write(element("draft-about"), inLine(...facts));
}

const extraBoxes = () => [...element("extra-choices").querySelectorAll("input")];

function showExtras(leftOut) {
  element("draft-extras").hidden = !Object.keys(leftOut).length;
  fillRows(element("extra-choices"), "choice-row", Object.entries(leftOut), (row, [kind, words]) => {
    const [box, name, size] = row.children;
    Object.assign(box, { value: kind, checked: false });
    write(name, describeExtra(kind));
    write(size, count(words, "word"));
  });
}

/** The options that the check before speaking depends on, as the form has them. */
function formOptions() {
  const keep = extraBoxes().flatMap((box) => (box.checked ? box.value : []));
  const typed = element("encoding").value.trim();
  const encoding = typed === draft.preview.encoding ? draft.encoding : typed;
  const loudness = output.options.loudness === "acx" && "acx";
  return { keep: keep.join(), encoding, loudness, voice: choice.options.voice, ...castOptions() };
}

/** The same for all options that get the same check. A long file is slow to read, so a mere new voice does not. */
function checkedFor({ keep = "", encoding = "", loudness = false, voice, dialogue_voice: dialogueVoice, cast = {} }) {
  const voices = [voice, dialogueVoice || voice, ...Object.values(cast)].map(voiceNamed);
  const languages = new Set(voices.map((each) => each?.language));
  const found = new Set(draft?.preview.speakers.map(({ name }) => name));
  const typed = Object.keys(cast).filter((name) => !found.has(name));
  return JSON.stringify([keep, encoding, loudness, [...languages], typed, Object.keys(cast).length > 0]);
}

/** Bring the preview up to date with the form. What was refused is sent again only if the user `insists`. */
function readAgain({ insists = false } = {}) {
  const [mine, { signal }] = [draft, reading];
  const isOutdated = () => signal.aborted || draft !== mine;
  return (reads = reads.then(async () => {
    if (isOutdated()) return;
    const options = formOptions();
    const checked = checkedFor(options);
    if (checked === mine.checked || (checked === mine.refusals.at(-1) && !insists)) return;
    write(element("draft-activity"), `Checking ${mine.file.name}…`);
    const isRead = await problem.attempt(async () => {
      const preview = await previewJob(mine.file, options, signal);
      if (isOutdated()) return;
      Object.assign(mine, { preview, checked, keep: options.keep, encoding: options.encoding });
      showPreview({ keepChoice: true });
    });
    if (isOutdated()) return;
    write(element("draft-activity"), "");
    if (isRead) return;
    mine.refusals.push(checked);
    takeChangeBack();
  }));
}

function takeChangeBack() {
  extraBoxes().forEach((box) => (box.checked = draft.keep.split(",").includes(box.value)));
  element("encoding").value = draft.encoding || (draft.preview.encoding ?? "");
}

async function start() {
  const [mine, { signal }] = [draft, reading];
  const news = () => [mine.refusals.length, ...mine.preview.problems.map(({ message }) => message)];
  const known = new Set(news());
  enable(element("start"), false);
  await readAgain({ insists: true });
  // A check that was still under way may have failed, or found something. The user should see that first.
  if (!signal.aborted && news().every((each) => known.has(each)) && output.isValid()) await send(mine);
  if (draft === mine) enable(element("start"), true);
}

async function send(mine) {
  if (!isAnyChosen()) return problem.show({ code: "no_chapters" });
  const what = { ...formOptions(), chapters: chosenChapters(), pronunciations: names.pronunciations };
  const options = { ...what, ...choice.options, ...output.options };
  write(element("draft-activity"), `Sending ${mine.file.name}…`);
  await problem.attempt(async () => {
    const job = await createJob(mine.file, options, output.changedTags).catch((failure) => {
      if (!mine.isCancelled) throw failure;
    });
    if (!job) return;
    keepBook(job.id, mine.file.name);
    // To break the request off would not do: the server may have the book already, and only its reply says which.
    if (mine.isCancelled) return deleteJob(job.id).then(() => forgetBook(job.id));
    if (draft !== mine) return;
    close();
    if (location.hash === "#books") location.hash = `books/${job.id}`;
  });
  if (draft === mine) write(element("draft-activity"), "");
}

function close() {
  reading.abort();
  problem.clear();
  names.clear();
  write(element("draft-activity"), "");
  draft = null;
  showCard(false);
}

function showCard(isDraft) {
  element("draft").hidden = !isDraft;
  element("drop").hidden = isDraft;
}

// A check may have seen a half-typed name, whose removal is no change to the browser.
element("draft").addEventListener("focusout", () => draft && readAgain());
element("draft").onchange = ({ target }) => {
  if (!draft) return;
  showAbout();
  readAgain({ insists: target.matches("#extra-choices input, #encoding") });
};
onPress(element("start"), start);
onPress(element("discard"), () => {
  draft.isCancelled = true;
  close();
  element("choose").focus();
});
