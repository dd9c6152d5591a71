// One utterance so far: its audio, its outline for the waveform, and where its words lie.

export const SAMPLE_RATE = 24_000;
export const FULL_SCALE = 32_768;
export const SAMPLES_PER_PEAK = SAMPLE_RATE / 100;

const SAMPLES_PER_CHARACTER = SAMPLE_RATE / 15;

export class Recording {
  #askedAt = performance.now();
  /** Each is {start, samples}. */
  chunks = [];
  length = 0;
  peaks = [];
  /** As the server's messages give them. */
  segments = [];
  words = [];
  firstAudioMs = null;
  isGrowing = true;
  isWhole = false;

  constructor(request) {
    this.request = request;
  }

  add(samples) {
    this.firstAudioMs ??= this.age;
    this.chunks.push({ start: this.length, samples });
    for (const sample of samples) {
      const index = Math.floor(this.length++ / SAMPLES_PER_PEAK);
      this.peaks[index] = Math.max(this.peaks[index] ?? 0, Math.abs(sample) / FULL_SCALE);
    }
  }

  /** The milliseconds since it was asked for. */
  get age() {
    return performance.now() - this.#askedAt;
  }

  /** In samples. It is a guess until all have come. */
  get expectedLength() {
    const { text, speed = 1 } = this.request;
    return Math.max(1, this.length, this.isGrowing ? (text.length * SAMPLES_PER_CHARACTER) / speed : 0);
  }

  toPcm() {
    return new Blob(this.chunks.map((chunk) => chunk.samples));
  }

  toWav() {
    const bytes = 2 * this.length;
    const [formatSize, pcm, channels, bytesPerSample] = [16, 1, 1, 2];
    return new Blob(
      [
        "RIFF", Uint32Array.of(36 + bytes), "WAVE",
        "fmt ", Uint32Array.of(formatSize), Uint16Array.of(pcm, channels),
        Uint32Array.of(SAMPLE_RATE, SAMPLE_RATE * bytesPerSample), Uint16Array.of(bytesPerSample, 8 * bytesPerSample),
        "data", Uint32Array.of(bytes), this.toPcm(),
      ],
      { type: "audio/wav" },
    );
  }
}
