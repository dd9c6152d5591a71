// The server's stages, errors and codes in plain words.

import { duration, inLine, number } from "./units.js";

const STAGES = new Map([
  ["downloading", "Downloading the model…"],
  ["loading", "Loading the model…"],
  ["warming up", "Warming up…"],
  ["reconnecting", "Waiting for the model to come back…"],
  ["draining", "Shutting down…"],
  ["stopped", "Shutting down…"],
  ["failed", "The model failed. The server’s log says why."],
]);

const ERRORS = new Map([
  ["blank", "There is nothing to say. Type some words first."],
  ["empty_text", "The text has no words that can be spoken. Emoji and signs alone are silent, so add some words."],
  ["overloaded", "The server is busy with other listeners. Try again in a moment."],
  ["not_ready", "The server is not ready yet. Try again when it says Ready."],
  ["shutting_down", "The server is shutting down. Try again when it says Ready."],
  ["too_many_sockets", "The server is busy with other listeners. Try again in a moment."],
  ["invalid_api_key", "This server needs an API key. Try again, and enter one."],
  ["unreachable", "The server does not answer. Check that it is running."],
  ["connection_lost", "The connection broke before the speech was complete. Try again."],
  ["stalled", "The server stopped sending speech. Check its log, and try again."],
  ["socket_refused", "No stream could be opened. The server may be full, or a proxy may be blocking WebSockets."],
  ["truncated", "The model did not finish a sentence, so that sentence was cut short. Try again, or reword it."],
  ["upload_broken", "The file could not be sent. It may be too large, or have changed. Choose it again."],
  ["too_large_for_proxy", "A proxy before the server refuses a request this large. Raise its limit, or send less."],
  ["stale_revision", "The book was changed elsewhere meanwhile. Close this, and choose the sentence again."],
  ["no_chapters", "No chapter is chosen. Tick at least one."],
  ["unplayable", "The browser would not play the audio. Check that this page may make sound, and try again."],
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

export function describeError({ code, message }) {
  const [, limit] = (code === "text_too_long" && message.match(/limit of (\d+) characters/)) || [];
  if (!limit) return ERRORS.get(code) ?? message;
  return `The text is too long: the limit is ${number(+limit)} characters. Shorten it, or give it to Books as a file.`;
}

export const describeExtra = (kind) => EXTRAS.get(kind) ?? kind;
export const describeJobState = ({ status, stage }) => JOB_STATES.get(stage ?? status) ?? status;

export function describeProgress({ status, progress, time_left_ms: left, audio_ms: length }) {
  if (status === "done") return duration(length);
  if (status === "gone") return "";
  return inLine(`${Math.floor(100 * progress)}%`, left !== null && `about ${duration(left)} left`);
}

export function describeSentence({ start_ms: start, end_ms: end, truncated, doubt }) {
  if (start === null) return "Not spoken yet";
  if (truncated) return start === end ? "Left out: the model gave no sound" : "Cut short: the model did not finish it";
  return doubt ? (DOUBTS.get(doubt) ?? doubt) : "";
}
