// Plays chunks back to back as they arrive.

export const SAMPLE_RATE = 24_000;
export const FULL_SCALE = 32_768;

// A cushion against the network's jitter, taken at the start and whenever the player has run dry.
const CUSHION_SAMPLES = 0.08 * SAMPLE_RATE;

export class Player {
  // At the audio's own rate every chunk starts on a whole sample, so that the joins do not click.
  #context = new AudioContext({ sampleRate: SAMPLE_RATE });
  #endFrame = 0;
  #unfinished = [];
  #finishedSamples = 0;

  /** Browsers allow sound only if this is made in answer to a click or a key. */
  constructor() {
    // Otherwise an iPhone's ring switch mutes it.
    if (navigator.audioSession) navigator.audioSession.type = "playback";
  }

  add(samples) {
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: SAMPLE_RATE });
    buffer.copyToChannel(Float32Array.from(samples, (sample) => sample / FULL_SCALE), 0);
    const source = new AudioBufferSourceNode(this.#context, { buffer });
    source.connect(this.#context.destination);

    const now = Math.ceil(this.#context.currentTime * SAMPLE_RATE);
    const startFrame = this.#endFrame > now ? this.#endFrame : now + CUSHION_SAMPLES;
    source.start(startFrame / SAMPLE_RATE);
    this.#endFrame = startFrame + samples.length;
    this.#unfinished.push({ startFrame, length: samples.length });
  }

  /** How many samples have reached the listener. */
  samplesHeard() {
    const now = (this.#context.currentTime - (this.#context.outputLatency ?? 0)) * SAMPLE_RATE;
    while (this.#unfinished.length) {
      const { startFrame, length } = this.#unfinished[0];
      if (now < startFrame + length) return this.#finishedSamples + Math.max(0, now - startFrame);
      this.#finishedSamples += length;
      this.#unfinished.shift();
    }
    return this.#finishedSamples;
  }

  close() {
    this.#context.close();
  }
}
