// The controls for a voice, its speed and its description, which both views have.

import { fillMenu } from "./dom.js";
import { onStatus, status } from "./status.js";

const SPEEDS = [0.5, 0.75, 0.9, 1, 1.1, 1.25, 1.5, 2].map((speed) => [`${speed}`, `${speed}×`]);

export const voiceMenu = () => status.voices.map((voice) => [voice.voice_id, voice.name]);

export class VoiceChoice {
  #controls;

  /** `earlier` is what `options` was on another visit. */
  constructor(controls, earlier = {}) {
    const { voice, speed, description } = (this.#controls = controls);
    fillMenu(speed, SPEEDS, `${earlier.speed ?? 1}`);
    description.value = earlier.instructions ?? "";
    voice.addEventListener("input", () => this.#offerDescription());
    onStatus(() => {
      fillMenu(voice, voiceMenu(), voice.value || earlier.voice);
      this.#offerDescription();
    });
  }

  /** Undefined until the server has listed its voices. */
  get voice() {
    return status.voices.find((voice) => voice.voice_id === this.#controls.voice.value);
  }

  /** The request's options, without those that are left at their defaults. */
  get options() {
    const { voice, speed, description } = this.#controls;
    const instructions = this.#takesDescription && description.value.trim();
    return {
      ...(voice.value && { voice: voice.value }),
      ...(speed.value !== "1" && { speed: Number(speed.value) }),
      ...(instructions && { instructions }),
    };
  }

  /** Another speech server is passed a description, and does not say whether it heeds one. */
  get #takesDescription() {
    return Boolean(this.voice?.max_instructions) || status.engine === "speech-api";
  }

  #offerDescription() {
    this.#controls.description.closest(".field").hidden = !this.#takesDescription;
  }
}
