// The server's stages and codes in plain words.

import { count, duration, inLine } from "./units.js";

const STAGES = new Map([
  ["downloading", "Downloading the model…"],
  ["loading", "Loading the model…"],
  ["warming up", "Warming up…"],
  ["reconnecting", "Waiting for the model to come back…"],
  ["draining", "Shutting down…"],
  ["stopped", "Shutting down…"],
  ["failed", "The model failed. The server’s log says why."],
]);

const DOUBTS = new Map([
  ["too_short", "Shorter than expected: words may be missing"],
  ["too_long", "Longer than expected: it may ramble"],
  ["long_silence", "Has a long silence"],
  ["loop", "A sound may repeat"],
  ["missing_words", "Words seem to be missing"],
  ["repeated_words", "Words seem to be repeated"],
  ["other_words", "Seems to say other words"],
]);

const EXTRAS = new Map([
  ["contents", "The table of contents"],
  ["notes", "Footnotes and endnotes"],
  ["page_numbers", "Page numbers"],
  ["line_numbers", "Line numbers"],
  ["running_heads", "Page headers and footers"],
  ["gutenberg", "Project Gutenberg’s header and licence"],
  ["boilerplate", "The site’s menus, boxes and footer"],
  ["front_matter", "The copyright page and colophon"],
  ["references", "The list of references"],
  ["citations", "Citations in the text"],
  ["tables", "A paper’s tables"],
  ["pages_without_text", "Pages without text, such as scans"],
  ["pictures", "Pictures without words"],
  ["formulas", "Formulas that cannot be said"],
  ["hidden", "Hidden text"],
  ["comments", "Comments"],
  ["deletions", "Tracked deletions"],
  ["marks", "Marks of notes and pages"],
  ["ruby", "Guides to pronunciation"],
  ["metadata", "Facts about the file"],
]);

export const FORMATS = new Map([
  ["m4b", "M4B audiobook"],
  ["mp3", "MP3"],
  ["epub", "Read-along EPUB"],
  ["m4a", "M4A"],
  ["opus", "Opus"],
  ["flac", "FLAC"],
  ["wav", "WAV"],
]);

export const LOUDNESSES = new Map([
  ["", "As spoken"],
  ["-18", "Audiobook (−18 LUFS)"],
  ["podcast", "Podcast (−16 LUFS)"],
  ["-23", "Broadcast (−23 LUFS)"],
  ["acx", "Audible’s rules (ACX)"],
]);

const JOB_STATES = new Map([
  ["queued", "Waiting its turn"],
  ["running", "Starting"],
  ["splitting", "Preparing the text"],
  ["speaking", "Speaking"],
  ["writing", "Writing the file"],
  ["paused", "Paused"],
  ["done", "Done"],
  ["failed", "Stopped by a fault"],
  ["cancelled", "Cancelled"],
  ["gone", "Expired or deleted"],
]);

export function describeStage({ stage, engine }) {
  if (stage === "ready") return `Ready · ${engine}`;
  return STAGES.get(stage) ?? "No answer from the server. Still trying…";
}

export const describeExtra = (kind) => EXTRAS.get(kind) ?? inWords(kind);
export const describeDoubt = (doubt) => (doubt ? (DOUBTS.get(doubt) ?? inWords(doubt)) : "");
export const describeVoice = ({ voice, speed }) => inLine(voice, speed && speed !== 1 && `${speed}×`);
export const describeJobState = ({ status, stage }) => JOB_STATES.get(stage ?? status) ?? status;

export function describeProgress({ status, progress, time_left_ms: left, audio_ms: length }) {
  if (status === "done") return duration(length);
  if (status === "gone") return "";
  return inLine(`${Math.floor(100 * progress)}%`, left !== null && `about ${duration(left)} left`);
}

export function describeSentence({ start_ms: start, end_ms: end, truncated, doubt }) {
  if (start === null) return "Not spoken yet";
  if (truncated) return start === end ? "Left out: the model gave no sound" : "Cut short: the model did not finish it";
  return describeDoubt(doubt);
}

/** What tells a book from another that was made of the same file. */
export function describeEdition(job) {
  const { chosen_chapters: chosen, chapter_count: chapters, format, loudness } = job;
  const ranges = chosen?.replaceAll("-", "–").replaceAll(",", ", ");
  return inLine(
    ranges ? `${/\D/.test(ranges) ? "Chapters" : "Chapter"} ${ranges}` : chapters && count(chapters, "chapter"),
    describeVoice(job),
    format && (FORMATS.get(format) ?? format.toUpperCase()),
    loudness && (LOUDNESSES.get(`${loudness}`) ?? `−${-loudness} LUFS`),
  );
}

function inWords(code) {
  return code[0].toUpperCase() + code.slice(1).replaceAll("_", " ");
}
