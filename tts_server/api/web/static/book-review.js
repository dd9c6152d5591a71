// Listening to a book, and correcting it.

import { correctName, correctSentence } from "./corrections.js";
import { element, onPress, write } from "./dom.js";
import { redoJob } from "./jobs.js";
import { listen } from "./listener.js";
import { Sentences } from "./sentences.js";

export class Review {
  #problem;
  #onRedo;
  #sentences;
  #job = null;
  #shownState = "";
  #listening = new AbortController();

  constructor(problem, onRedo) {
    this.#problem = problem;
    this.#onRedo = onRedo;
    const redo = (request) => this.#redo(request);
    this.#sentences = new Sentences({
      onPlay: (segment) => this.#listenFrom(segment),
      onCorrect: (segment) => correctSentence(segment, redo),
      onFailure: (failure) => problem.show(failure),
    });
    onPress(element("listen"), () => this.#listenFrom(this.#sentences.segments[0]));
    onPress(element("respell"), () => correctName(redo));
    onPress(element("stop-listening"), () => {
      this.stopListening();
      element("listen").focus({ preventScroll: true });
    });
  }

  async show(job) {
    this.#job = job;
    const hasSentences = job.segment_count > 0;
    element("review").hidden = !hasSentences;
    if (!hasSentences) return this.stopListening();
    const state = [job.status, job.audio_ms, job.segment_count, job.revision].join();
    if (state !== this.#shownState) await this.#sentences.show(job);
    this.#shownState = state;
  }

  close() {
    this.stopListening();
    this.#sentences.reset();
    this.#shownState = "";
    element("review").hidden = true;
  }

  stopListening() {
    this.#listening.abort();
    this.#sentences.markPlaying(null);
    element("listening").hidden = true;
  }

  async #listenFrom(segment) {
    if (!segment) return;
    const { id } = this.#job;
    const { segments, onlyDoubtful: once } = this.#sentences;
    // Doubtful sentences lie apart, so each is played alone.
    const starts = once ? segments.filter(({ index }) => index >= segment.index) : [segment];
    this.stopListening();
    const { signal } = (this.#listening = new AbortController());
    const onSentence = (sounding) => {
      element("listening").hidden = false;
      write(element("listening-to"), sounding?.text ?? "Waiting for the next sentence to be spoken…");
      if (sounding) this.#sentences.markPlaying(sounding.index);
    };
    await this.#problem.attempt(async () => {
      for (const { index } of starts) if (!signal.aborted) await listen(id, index, { once, signal, onSentence });
    });
    if (!signal.aborted) this.stopListening();
  }

  async #redo(request) {
    await redoJob(this.#job.id, request);
    this.stopListening(); // New text may renumber the sentences.
    this.#shownState = "";
    await this.#onRedo();
  }
}
