// Plays a book sentence by sentence, and waits for those that are still to be spoken.

import { allowSound, playClip } from "./clip-player.js";
import { sleep } from "./dom.js";
import { listSegments, segmentAudio } from "./jobs.js";

const ASK_AGAIN_MS = 1_000;
const MAX_PAUSE_MS = 2_000;
const PAUSE_AT_A_JUMP_MS = 600;

/**
 * Play the sentences that `filter` lists, from `offset` in that list, until its end or until `signal` stops it.
 * `onSentence` gets each segment with its offset as it begins, and null when the next one is not there yet.
 */
export async function listen(id, filter, offset, { signal, onSentence }) {
  allowSound();
  let coming = load(id, filter, offset, signal);
  let previous = null;
  while (!signal.aborted) {
    const { segment, blob } = await coming;
    if (!segment || signal.aborted) return;
    if (!blob) {
      onSentence(null);
      await sleep(ASK_AGAIN_MS);
      [coming, previous] = [load(id, filter, offset, signal), null];
      continue;
    }
    coming = load(id, filter, offset + 1, signal);
    if (previous) await sleep(pauseBetween(previous, segment));
    if (signal.aborted) return;
    onSentence(segment, offset++);
    if (segment.end_ms > segment.start_ms) await playClip(blob, signal);
    previous = segment;
  }
}

function pauseBetween(previous, next) {
  if (next.index !== previous.index + 1) return PAUSE_AT_A_JUMP_MS;
  return Math.min(next.start_ms - previous.end_ms, MAX_PAUSE_MS);
}

/** Resolves to {segment, blob}: no blob until it is spoken, and no segment past the end. */
function load(id, filter, offset, signal) {
  const loading = listSegments(id, { ...filter, offset, limit: 1 }, signal).then(async ({ segments: [segment] }) => ({
    segment,
    blob: segment && segment.start_ms !== null && (await segmentAudio(id, segment.index, signal)),
  }));
  loading.catch(() => {}); // It is loaded ahead, and may never be awaited.
  return loading;
}
