// Plays a book sentence by sentence, and waits for those that are still to be spoken.

import { listSegments, segmentAudio } from "./jobs.js";
import { Failure } from "./server.js";

const ASK_AGAIN_MS = 1_000;
const MAX_PAUSE_MS = 2_000;

const audio = new Audio();

/**
 * Resolves at the book's end, after one sentence with `once`, or when `signal` stops it.
 * `onSentence` gets each segment as it begins, and null when the next one is not there yet.
 */
export async function listen(id, index, { once, signal, onSentence }) {
  audio.load(); // Within the click, so that a phone lets it play later.
  let coming = load(id, index, signal);
  let previousEnd = null;
  while (!signal.aborted) {
    const { segment, blob } = await coming;
    if (!segment || signal.aborted) return;
    if (!blob) {
      onSentence(null);
      await sleep(ASK_AGAIN_MS);
      [coming, previousEnd] = [load(id, index, signal), null];
      continue;
    }
    if (!once) coming = load(id, ++index, signal);
    if (previousEnd !== null) await sleep(Math.min(segment.start_ms - previousEnd, MAX_PAUSE_MS));
    if (signal.aborted) return;
    onSentence(segment);
    if (segment.end_ms > segment.start_ms) await play(blob, signal);
    if (once) return;
    previousEnd = segment.end_ms;
  }
}

/** Resolves to {segment, blob}: no blob until it is spoken, and no segment past the end. */
function load(id, index, signal) {
  const loading = listSegments(id, { offset: index, limit: 1 }, signal).then(async ({ segments: [segment] }) => ({
    segment,
    blob: segment && segment.start_ms !== null && (await segmentAudio(id, index, signal)),
  }));
  loading.catch(() => {}); // It is loaded ahead, and may never be awaited.
  return loading;
}

async function play(blob, signal) {
  const url = (audio.src = URL.createObjectURL(blob));
  const playing = new AbortController();
  try {
    await new Promise((resolve, reject) => {
      const fail = () => reject(new Failure({ code: "unplayable" }));
      const silence = () => resolve(audio.pause());
      audio.addEventListener("ended", resolve, { signal: playing.signal });
      audio.addEventListener("error", fail, { signal: playing.signal });
      signal.addEventListener("abort", silence, { signal: playing.signal });
      audio.play().catch(fail);
    });
  } finally {
    playing.abort();
    URL.revokeObjectURL(url);
  }
}

function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}
