// One book: how far it has got, and what can be done with it.

import { saveResult } from "./book-download.js";
import { askForExport } from "./book-export.js";
import { Review } from "./book-review.js";
import { element, onPress, whileBusy, write } from "./dom.js";
import { describeError } from "./error-wording.js";
import { FormDialog } from "./form-dialog.js";
import { deleteJob, getJob, isUnfinished, pauseJob, resumeJob } from "./jobs.js";
import { askForKey, needsKey } from "./key.js";
import { showOmissions } from "./omissions.js";
import { forgetBook, keepBook, titleOf } from "./own-books.js";
import { Poll } from "./poll.js";
import { Problem } from "./problem.js";
import { date, duration, inLine } from "./units.js";
import { describeEdition, describeJobState, describeProgress } from "./wording.js";

const POLL_MS = { busy: 1_000, idle: 10_000 };
const RESULTS = {
  "save-audio": "audio",
  "save-chapters": "chapters",
  "save-srt": "captions?format=srt",
  "save-vtt": "captions?format=vtt",
  "save-text": "text",
  "save-pronunciations": "pronunciations",
};

const problem = new Problem(element("book-problem"));
const absence = new Problem(element("book-absent"));
const deleteDialog = new FormDialog(element("delete-dialog"));
const review = new Review(() => id && poll.start());

let id = null;
let job = null;
/** The `revision` of an export that is being written, and the `route` to save when it is done. */
let awaited = null;

const poll = new Poll(async (signal) => {
  try {
    show(await getJob(id, signal));
    await review.show(job);
    absence.clear();
    return isUnfinished(job) ? POLL_MS.busy : POLL_MS.idle;
  } catch (failure) {
    if (signal.aborted) return;
    if (!needsKey(failure)) absence.showInPlace(failure);
    else if (!(await askForKey())) location.hash = "books";
    return POLL_MS.busy;
  }
});

function show(latest) {
  const isFirst = !job;
  const hadFocus = document.activeElement === element("pause");
  job = latest;
  element("book").hidden = false;
  write(element("book-title"), titleOf(job));
  write(element("book-about"), about(job));
  write(element("book-state"), describeJobState(job));
  write(element("book-left"), describeProgress(job));
  write(element("book-error"), job.error ? describeError(job.error) : "");
  write(element("book-note"), note(job));
  element("book-progress").value = job.progress;
  write(element("pause"), !job.can_resume ? "Pause" : job.status === "done" ? "Resume the change" : "Resume");
  element("pause").hidden = !isUnfinished(job) && !job.can_resume;
  for (const name of ["save-audio", "more-files"]) element(name).hidden = !job.has_results;
  // A book that stopped for lack of room may fit in another format.
  element("export").hidden = !job.segment_count || !(job.has_results || job.status === "failed");
  element("save-chapters").hidden = !job.chapters.length;
  saveWhenExported();
  if (isFirst) showOmissions("book-omissions", job.omissions);
  if (isFirst) keepBook(id, titleOf(job));
  if (isFirst || (hadFocus && element("pause").hidden)) element("book-title").focus({ preventScroll: !isFirst });
}

function about({ author, narrator, audio_ms: length, expires_at: expiry }) {
  const soFar = job.status !== "done" && length && `${duration(length)} spoken so far`;
  const keptUntil = expiry && `Kept until ${date(expiry)}`;
  return inLine(author, narrator && `Read by ${narrator}`, describeEdition(job), soFar, keptUntil);
}

function note({ has_results: hasResults, doubtful_count: doubtful, truncated_count: truncated }) {
  if (!hasResults && job.can_resume && !isUnfinished(job)) return "What was spoken is kept. Resume goes on from there.";
  if (awaited && isUnfinished(job)) return "Nothing is spoken again. The download begins when the new file is written.";
  if (hasResults && isUnfinished(job)) return "Until the change is done, a download is the book as it was before.";
  return hasResults && doubtful + truncated ? "Some sentences may be wrong. To hear them, show Doubtful below." : "";
}

async function togglePause() {
  await problem.attempt(() => (job.can_resume ? resumeJob(id) : pauseJob(id)));
  if (id) await poll.start();
}

async function save(route) {
  write(element("book-saving"), "Fetching the file…");
  await problem.attempt(() => saveResult(job, route));
  write(element("book-saving"), "");
}

function exportBook() {
  const exported = id;
  askForExport(job, async (begun) => {
    if (id !== exported) return;
    awaited = begun;
    await poll.start();
  });
}

function saveWhenExported() {
  if (!awaited || isUnfinished(job)) return;
  // An export that has failed leaves the book at its earlier revision.
  if (job.status === "done" && job.revision >= awaited.revision && !job.can_resume) save(awaited.route);
  awaited = null;
}

async function remove() {
  const doomed = id;
  await deleteJob(doomed);
  forgetBook(doomed);
  location.hash = "books";
}

export function enter(jobId) {
  id = jobId;
  poll.start();
}

export function leave() {
  poll.stop();
  review.close();
  problem.clear();
  absence.clear();
  id = job = awaited = null;
  for (const name of ["book-state", "book-saving"]) write(element(name), "");
  for (const fold of element("book").querySelectorAll("details")) fold.open = false;
  element("book").hidden = true;
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
}

export function onKey(event) {
  if (event.key === "Escape") review.stopListening();
}

onPress(element("pause"), () => whileBusy(element("pause"), togglePause));
onPress(element("export"), exportBook);
onPress(element("delete"), () => deleteDialog.open(remove));
for (const [name, route] of Object.entries(RESULTS)) {
  onPress(element(name), () => whileBusy(element(name), () => save(route)));
}
