// The controls for a voice, its speed and its description, which both views have.

import { fillMenu } from "./dom.js";
import { onStatus, status } from "./status.js";
import { languageName } from "./units.js";

const SPEEDS = [0.5, 0.75, 0.9, 1, 1.1, 1.25, 1.5, 2];

/** The usual speeds, and a further one if need be. */
export function speedMenu(further = 1) {
  return [...new Set([...SPEEDS, further])].sort((a, b) => a - b).map((speed) => [`${speed}`, `${speed}×`]);
}

/** Without a name, the default voice. */
export const voiceNamed = (name) => status.voices.find((voice) => !name || voice.voice_id === name);
/** Such as "pt" for pt-BR. */
export const baseLanguage = (code) => code?.toLowerCase().split(/[-_]/)[0];

/** Voices of several languages are grouped by language, that of the default voice first. */
export function voiceMenu() {
  const entries = status.voices.map((voice) => [voice.voice_id, voice.name, languageName(voice.language)]);
  const [first, ...others] = new Set(entries.map(([, , group]) => group));
  if (!others.length) return entries.map(([value, label]) => [value, label]);
  return [first, ...others.sort()].flatMap((name) => entries.filter(([, , group]) => group === name));
}

export class VoiceChoice {
  #controls;

  /** `earlier` is what `options` was on another visit. */
  constructor(controls, earlier = {}) {
    const { voice, speed, description } = (this.#controls = controls);
    fillMenu(speed, speedMenu(), `${earlier.speed ?? 1}`);
    description.value = earlier.instructions ?? "";
    voice.addEventListener("input", () => this.#offerDescription());
    onStatus(() => {
      fillMenu(voice, voiceMenu(), voice.value || earlier.voice);
      this.#offerDescription();
    });
  }

  /** Undefined until the server has listed its voices. */
  get voice() {
    return voiceNamed(this.#controls.voice.value);
  }

  /** Change to a voice that speaks this language, if the chosen one does not and another does. */
  preferLanguage(code) {
    const speaksIt = (voice) => code && baseLanguage(voice?.language) === baseLanguage(code);
    const better = speaksIt(this.voice) ? null : status.voices.find(speaksIt);
    if (better) this.#controls.voice.value = better.voice_id;
    this.#offerDescription();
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
