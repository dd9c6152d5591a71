// Plays a recording from any place, also while it grows.

import { FULL_SCALE, SAMPLE_RATE } from "./recording.js";

// A cushion against the network's jitter, taken at the start and whenever the player has run dry.
const CUSHION_SAMPLES = 0.08 * SAMPLE_RATE;
// Enough for a tab whose timers are slowed, without a second copy of a long recording.
const MAX_SCHEDULED_SAMPLES = 20 * SAMPLE_RATE;

export class Player {
  // At the audio's own rate every chunk starts on a whole sample, so that the joins do not click.
  #context = new AudioContext({ sampleRate: SAMPLE_RATE });
  #from;
  #nextChunk = 0;
  #endFrame = 0;
  #unfinished = [];
  #finishedUntil;

  /** Browsers allow sound only if this is made in answer to a click or a key. */
  constructor(recording, fromSample = 0) {
    // Otherwise an iPhone's ring switch mutes it.
    if (navigator.audioSession) navigator.audioSession.type = "playback";
    this.recording = recording;
    this.#from = this.#finishedUntil = Math.min(fromSample, recording.length);
  }

  /** Schedule what is due. Call this often, and whenever the recording has grown. */
  fill() {
    const { chunks } = this.recording;
    while (this.#nextChunk < chunks.length && this.#endFrame - this.#frameNow < MAX_SCHEDULED_SAMPLES) {
      const { start, samples } = chunks[this.#nextChunk++];
      const wanted = samples.subarray(Math.max(0, this.#from - start));
      if (wanted.length) this.#schedule(wanted);
    }
  }

  /** The sample of the recording that has reached the listener. */
  get position() {
    const now = (this.#context.currentTime - (this.#context.outputLatency ?? 0)) * SAMPLE_RATE;
    while (this.#unfinished.length) {
      const { startFrame, length } = this.#unfinished[0];
      if (now < startFrame + length) return this.#finishedUntil + Math.max(0, now - startFrame);
      this.#finishedUntil += length;
      this.#unfinished.shift();
    }
    return this.#finishedUntil;
  }

  /** False while the first cushion lasts. */
  get hasBegun() {
    return this.position > this.#from;
  }

  close() {
    this.#context.close();
  }

  get #frameNow() {
    return Math.ceil(this.#context.currentTime * SAMPLE_RATE);
  }

  #schedule(samples) {
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: SAMPLE_RATE });
    buffer.copyToChannel(Float32Array.from(samples, (sample) => sample / FULL_SCALE), 0);
    const source = new AudioBufferSourceNode(this.#context, { buffer });
    source.connect(this.#context.destination);

    const now = this.#frameNow;
    const startFrame = this.#endFrame > now ? this.#endFrame : now + CUSHION_SAMPLES;
    source.start(startFrame / SAMPLE_RATE);
    this.#endFrame = startFrame + samples.length;
    this.#unfinished.push({ startFrame, length: samples.length });
  }
}
