// Errors in a person's words. The server's own messages are for programmers, and name fields, routes and settings.

import { languageName, number } from "./units.js";

const BUSY = "The server is busy just now. Try again in a moment.";

const BY_CODE = new Map([
  ["blank", "There is nothing to say. Type some words first."],
  ["empty_text", "The text has no words that can be spoken. Emoji and signs alone are silent, so add some words."],
  ["overloaded", BUSY],
  ["too_many_sockets", BUSY],
  ["too_many_streams", "This key is speaking as much at once as it may. Try again in a moment."],
  ["not_ready", "The server is not ready yet. Try again when it says Ready."],
  ["shutting_down", "The server is shutting down. Try again when it says Ready."],
  ["invalid_api_key", "This server needs an API key. Try again, and enter one."],
  ["token_expired", "The token that you entered has expired. Try again, and enter a new one or a key."],
  ["token_not_allowed", "Books need an API key, and you entered a token. Reload the page, and enter the key."],
  ["origin_not_allowed", "The page does not work at this address. Use the server’s IP address, or give it keys."],
  ["unreachable", "The server does not answer. Check that it is running."],
  ["request_timeout", "The connection was too slow. Try again."],
  ["connection_lost", "The connection broke before the speech was complete. Try again."],
  ["stalled", "The server stopped sending speech. Check its log, and try again."],
  ["engine_stalled", "The model has stopped answering. Check the server’s log, and try again."],
  ["socket_refused", "No stream could be opened. The server may be full, or a proxy may be blocking WebSockets."],
  ["truncated", "The model did not finish a sentence, so that sentence was cut short. Try again, or reword it."],
  ["upload_broken", "The file could not be sent. It may be too large, or have changed. Choose it again."],
  ["too_large_for_proxy", "A proxy before the server refuses a request this large. Raise its limit, or send less."],
  ["unplayable", "The browser would not play the audio. Check that this page may make sound, and try again."],
  ["unknown_voice", "The server does not have this voice now. Choose another, or start the server with it."],
  ["audio_too_long", "The speech would be longer than this server allows. Choose fewer chapters, or less text."],
  ["no_chapters", "No chapter is chosen. Tick at least one."],
  ["not_pronunciations", "This file does not hold pronunciations. Choose one that was saved from a book."],
  ["not_found", "This book is not on the server. It may have been deleted, or made with another key."],
  ["stale_revision", "The book was changed elsewhere meanwhile. Start over from the book as it is now."],
  ["job_not_done", "The book is not finished yet. Try again when it says Done."],
  ["job_ended", "The book is no longer being made, so that came too late."],
  ["not_spoken", "This part has not been spoken yet. Try again when the book has got further."],
  ["too_many_jobs", "You have too many unfinished books. Wait for one, or delete one."],
  ["jobs_need_single_server", "This server is a cluster, which makes no books. Open the page of a single server."],
  ["data_dir_in_use", "Another server is using the same books. Use its page, or stop it."],
  ["old_job_format", "This book is from the first release, and can only be downloaded. To change it, make it again."],
  ["newer_job_format", "The books here were made by a newer release. Upgrade the server to open them."],
]);

/** Messages whose code says too little. Each pattern's groups go to the function beside it. */
const BY_PATTERN = [
  [
    /^The redo or export failed, .*?\. (.*)/s,
    (message) => `The change failed, and the book is as it was before. ${describeError({ message })}`,
  ],
  [/^(The text is mostly in .*) If this voice does speak it/s, (cause) => cause],
  [/^This take was replaced/, () => "This take has no audio. Put it back to have it spoken."],
  [
    /limit of (\d+) characters/,
    (limit) =>
      `The text is too long: the limit is ${number(+limit)} characters. Shorten it, or give it to Books as a file.`,
  ],
  [
    /^The request is larger than the limit of (\d+) bytes/,
    (limit) => `This is too large: the server takes up to ${number(Math.round(limit / 1e5) / 10)} MB. Choose less.`,
  ],
  [
    /^Your jobs would take (.+? MB), .* allows (.+? MB)/,
    (needed, allowed) => `Your books would take ${needed}, and your key may use ${allowed}. Delete one, or choose MP3.`,
  ],
  [
    /^The engine failed \d+ times .* index (\d+), .*? character \d+: (.*) What was spoken/s,
    (index, cause) =>
      `Sentence ${number(+index + 1)} could not be spoken. ${cause} Resume the book, or correct that sentence.`,
  ],
  [/^These pronunciations change no/, () => "That changes no sentence. Check the spelling and the capitals."],
  [/no redo to undo/, () => "There is no correction left to take back."],
  [/^pronunciations\b.* is wrong: (.*)/s, (reason) => `That respelling cannot be used: ${reason}`],
  [/^cast\b.* is wrong/s, () => "Give voices to at most 200 speakers, with short names that have no colon."],
  [/^instructions is wrong|takes instructions of up to/, () => "The description of the voice is too long. Shorten it."],
  [/^encoding is wrong/, () => "That is not an encoding. Give a name such as utf-8 or windows-1250."],
];

const TERMS = new Map([
  ["job", "book"],
  ["segment", "sentence"],
  ["redo", "correction"],
  ["Redo", "Correct"],
  ["data_dir", "the server’s data folder"],
  ["its data_dir", "its data folder"],
  ["Send the job again", "Make the book again"],
]);
// What is in quotes is the user's, such as a file's name, and stays as it is.
const QUOTE_OR_TERM = new RegExp(`(?<!\\w)(?:'.*?'|".*?")(?!\\w)|\\b(${[...TERMS.keys()].join("|")})(?=s?\\b)`, "g");

export function describeError({ code, message = "" }) {
  for (const [pattern, describe] of BY_PATTERN) {
    const found = message.match(pattern);
    if (found) return describe(...found.slice(1));
  }
  return BY_CODE.get(code) ?? message.replace(QUOTE_OR_TERM, (found, term) => TERMS.get(term) ?? found);
}

/** A problem that the check before speaking has found. Most are in a person's words already. */
export function describeWarning({ code, message }) {
  if (code === "other_language") return message.replace(/“([a-z]{2,3})”/g, (_, language) => languageName(language));
  return code === "unreadable_script" || BY_CODE.has(code) ? describeError({ code, message }) : message;
}
