// Listening to a book, and correcting it.

import { correctName, correctSentence, forgetCorrections } from "./corrections.js";
import { element, onPress, whileBusy, write } from "./dom.js";
import { unescaped } from "./escapes.js";
import { redoJob } from "./jobs.js";
import { listen } from "./listener.js";
import { Problem } from "./problem.js";
import { Sentences } from "./sentences.js";

export class Review {
  #problem = new Problem(element("review-problem"));
  #onRedo;
  #sentences;
  #job = null;
  #shownState = "";
  #listening = new AbortController();

  constructor(onRedo) {
    this.#onRedo = onRedo;
    const redo = (request) => this.#redo(request);
    this.#sentences = new Sentences({
      onPlay: (offset) => this.#listenFrom(offset),
      onCorrect: (segment) => {
        this.stopListening();
        correctSentence(this.#job.id, segment, redo);
      },
      attempt: (action) => this.#problem.attempt(action),
    });
    onPress(element("listen"), () => this.#listenFrom(this.#sentences.offset));
    onPress(element("respell"), () => correctName(redo));
    onPress(element("undo"), () => whileBusy(element("undo"), () => this.#undo()));
    onPress(element("show-playing"), () => this.#sentences.showPlaying());
    onPress(element("stop-listening"), () => {
      this.stopListening();
      element("listen").focus({ preventScroll: true });
    });
  }

  async show(job) {
    this.#job = job;
    const hasSentences = job.segment_count > 0;
    element("review").hidden = !hasSentences;
    if (!job.can_undo && document.activeElement === element("undo")) element("respell").focus();
    element("undo").hidden = !job.can_undo;
    if (!hasSentences) return this.stopListening();
    const state = [job.status, job.audio_ms, job.segment_count, job.revision].join();
    if (state !== this.#shownState) await this.#sentences.show(job);
    this.#shownState = state;
  }

  close() {
    this.stopListening();
    this.#sentences.reset();
    this.#problem.clear();
    this.#shownState = "";
    forgetCorrections();
    write(element("review-note"), "");
    element("review").hidden = true;
  }

  stopListening() {
    this.#listening.abort();
    this.#sentences.markPlaying(null);
    element("listening").hidden = true;
  }

  async #listenFrom(offset) {
    const { filter } = this.#sentences;
    this.stopListening();
    const { signal } = (this.#listening = new AbortController());
    const onSentence = (segment, offset) => {
      element("listening").hidden = false;
      const words = segment ? unescaped(segment.text) : "Waiting for the next sentence to be spoken…";
      write(element("listening-to"), words);
      if (segment) this.#sentences.markPlaying({ index: segment.index, offset, filter });
    };
    await this.#problem.attempt(() => listen(this.#job.id, filter, offset, { signal, onSentence }));
    if (!signal.aborted) this.stopListening();
  }

  async #undo() {
    const isUndone = await this.#problem.attempt(() => this.#redo({ undo: true, revision: this.#job.revision }));
    if (isUndone) write(element("review-note"), "The last correction was taken back.");
  }

  async #redo(request) {
    write(element("review-note"), "");
    try {
      await redoJob(this.#job.id, request);
      this.stopListening(); // New text may renumber the sentences.
    } finally {
      // Also after a refusal, which may be for a change that this page has not seen yet.
      this.#shownState = "";
      await this.#onRedo();
    }
  }
}
