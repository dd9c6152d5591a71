// Plays short files of audio, such as a sentence, a take or a name. The page has one player, so they never overlap.

import { Failure } from "./server.js";

const audio = new Audio();

/** Call this within the click, so that a phone lets the audio play once it has come. */
export function allowSound() {
  audio.load();
}

/** Resolves at its end, or when `signal` stops it. */
export async function playClip(blob, signal) {
  if (signal.aborted) return;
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

/** The play buttons of a list. A button is shown as pressed while its clip loads or plays, and then stops it. */
export class ClipPlayer {
  #problem;
  #button = null;
  #playing = new AbortController();

  constructor(problem) {
    this.#problem = problem;
    window.addEventListener("hashchange", () => this.stop());
  }

  /** `load` gets a signal, and resolves to the clip. */
  async toggle(button, load) {
    const wasPlaying = button === this.#button;
    this.stop();
    if (wasPlaying) return;
    const { signal } = (this.#playing = new AbortController());
    (this.#button = button).setAttribute("aria-pressed", true);
    allowSound();
    await this.#problem.attempt(async () => playClip(await load(signal), signal));
    if (!signal.aborted) this.stop();
  }

  stop() {
    this.#playing.abort();
    this.#button?.setAttribute("aria-pressed", false);
    this.#button = null;
  }
}
