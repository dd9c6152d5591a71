// Saves the take that was heard. The page holds its samples, and the server only encodes them.

import { element, enable, onPress, sleep, write } from "./dom.js";
import { saveBlob } from "./saving.js";
import { askFile } from "./server.js";
import { currentFormat } from "./speak-form.js";

// A short speech is about to be whole, and a file without its end would be a surprise.
const WAIT_FOR_THE_REST_MS = 3_000;
const LOOK_MS = 50;

export class Download {
  #problem;
  #recording = null;
  #isSaving = false;

  constructor(problem) {
    this.#problem = problem;
    onPress(element("download"), () => this.#save(this.#recording, currentFormat()));
  }

  offer(recording) {
    this.#recording = recording;
    this.#explain();
  }

  async #save(recording, format) {
    this.#isSaving = true;
    this.#explain();
    const deadline = performance.now() + WAIT_FOR_THE_REST_MS;
    while (recording.isGrowing && performance.now() < deadline) await sleep(LOOK_MS);
    const name = `${recording.isWhole ? "speech" : "speech-incomplete"}.${format}`;
    if (format === "wav") saveBlob(recording.toWav(), name);
    else await this.#saveEncoded(recording.toPcm(), format, name);
    this.#isSaving = false;
    this.#explain();
  }

  #saveEncoded(body, format, name) {
    return this.#problem.attempt(async () => {
      saveBlob((await askFile(`v1/encode?format=${format}`, { method: "POST", body })).blob, name);
    });
  }

  #explain() {
    enable(element("download"), !this.#isSaving);
    write(element("download-note"), this.#note);
  }

  get #note() {
    const { isGrowing, isWhole, age } = this.#recording;
    if (this.#isSaving) return "Making the file…";
    if (!isGrowing) return isWhole ? "" : "A download has only the part that was made.";
    if (age < WAIT_FOR_THE_REST_MS) return "";
    return "More is being made, so a download now has only the part so far. Books is quicker for a long text.";
  }
}
