// Saves the speech. The page holds it as WAV, and any other file is made by the server.

import { element, onPress, write } from "./dom.js";
import { SAMPLE_RATE } from "./recording.js";
import { saveBlob } from "./saving.js";
import { askFile, post } from "./server.js";
import { currentFormat, currentRequest, onFormChange } from "./speak-form.js";

// A shorter speech is whole before a note about it could be read.
const LONG_SAMPLES = 20 * SAMPLE_RATE;

export class Download {
  #problem;
  #recording = null;
  #making = null;

  constructor(problem) {
    this.#problem = problem;
    onPress(element("download"), () => (this.#making ? this.#making.abort() : this.#save()));
    onFormChange(() => this.#explain());
  }

  offer(recording) {
    this.#recording = recording;
    this.#explain();
  }

  get #isAtHand() {
    return this.#recording && !this.#recording.isGrowing && currentFormat() === "wav";
  }

  async #save() {
    if (this.#isAtHand) return saveBlob(this.#recording.toWav(), nameOf(this.#recording.isWhole, "wav"));
    const format = currentFormat();
    const request = post({ ...(this.#recording?.request ?? currentRequest()), format });
    const { signal } = (this.#making = new AbortController());
    this.#explain();
    await this.#problem.attempt(async () => {
      const { blob, headers } = await askFile("v1/synthesize", { ...request, signal });
      saveBlob(blob, nameOf(headers.get("X-Finish-Reason") === "complete", format));
    });
    this.#making = null;
    this.#explain();
  }

  #explain() {
    write(element("download"), this.#making ? "Cancel download" : "Download");
    write(element("download-note"), this.#note);
  }

  get #note() {
    if (this.#making) return "The server is making the file…";
    if (!this.#recording) return "";
    if (this.#isAtHand) return this.#recording.isWhole ? "" : "The file has only the part that was made.";
    if (currentFormat() !== "wav") return "The text is spoken again for this format. WAV is the take that you heard.";
    if (this.#recording.length < LONG_SAMPLES) return "";
    return "The rest is still being made, so a download now is a new take of the whole text.";
  }
}

function nameOf(isWhole, format) {
  return `${isWhole ? "speech" : "speech-incomplete"}.${format}`;
}
