// One text, from the request until its last sample has been heard.

import { Player, SAMPLE_RATE } from "./player.js";
import { Recording } from "./recording.js";
import { speak } from "./server.js";

const SAMPLES_PER_CHARACTER = SAMPLE_RATE / 15;

export class Reading {
  #player = new Player();
  #askedAt = performance.now();
  #codePoints;
  #segments = [];
  #hangUp;
  recording = new Recording();
  receiving = true;
  firstAudioMs = null;

  /** `onProblem` gets {code, message}. What came before a problem is still played. */
  constructor(request, onProblem) {
    // The server counts code points, where a string counts UTF-16 units.
    this.#codePoints = Array.from(request.text);
    this.#hangUp = speak(request, {
      onSegment: (segment) => this.#segments.push(segment),
      onAudio: (samples) => {
        this.firstAudioMs ??= performance.now() - this.#askedAt;
        this.#player.add(samples);
        this.recording.add(samples);
      },
      onEnd: (reason, error) => {
        this.receiving = false;
        this.recording.whole = reason === "complete";
        if (!this.recording.whole) onProblem(error ?? { code: reason });
      },
    });
  }

  samplesHeard() {
    return this.#player.samplesHeard();
  }

  /** The length in samples, which is a guess until all have come. */
  expectedLength() {
    return Math.max(1, this.recording.length, this.receiving ? this.#codePoints.length * SAMPLES_PER_CHARACTER : 0);
  }

  segmentAt(sample) {
    return this.#segments.findLast((segment) => (segment.start_ms * SAMPLE_RATE) / 1000 < sample);
  }

  placeOf({ text_start: start, text_end: end }) {
    return { before: this.#codePoints.slice(0, start).join(""), sentence: this.#codePoints.slice(start, end).join("") };
  }

  close() {
    this.receiving = false;
    this.#hangUp();
    this.#player.close();
  }
}
