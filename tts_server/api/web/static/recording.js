// The audio of one utterance so far: its outline for the waveform, and its bytes for a download.

import { FULL_SCALE, SAMPLE_RATE } from "./player.js";

export const SAMPLES_PER_PEAK = SAMPLE_RATE / 100;

export class Recording {
  #chunks = [];
  length = 0;
  peaks = [];
  whole = false;

  add(samples) {
    this.#chunks.push(samples);
    for (const sample of samples) {
      const index = Math.floor(this.length++ / SAMPLES_PER_PEAK);
      this.peaks[index] = Math.max(this.peaks[index] ?? 0, Math.abs(sample) / FULL_SCALE);
    }
  }

  toWav() {
    const bytes = 2 * this.length;
    const [formatSize, pcm, channels, bytesPerSample] = [16, 1, 1, 2];
    return new Blob(
      [
        "RIFF", Uint32Array.of(36 + bytes), "WAVE",
        "fmt ", Uint32Array.of(formatSize), Uint16Array.of(pcm, channels),
        Uint32Array.of(SAMPLE_RATE, SAMPLE_RATE * bytesPerSample), Uint16Array.of(bytesPerSample, 8 * bytesPerSample),
        "data", Uint32Array.of(bytes), ...this.#chunks,
      ],
      { type: "audio/wav" },
    );
  }
}
