// A book's sentences, a page at a time, so that its length does not matter.

import { element, enable, fillMenu, fillRows, onPress, write } from "./dom.js";
import { listSegments } from "./jobs.js";
import { number } from "./units.js";
import { describeSentence } from "./wording.js";

const PAGE_LENGTH = 25;

const [list, filter, chapterMenu] = ["sentences", "filter", "chapter"].map(element);

export class Sentences {
  #handlers;
  #job = null;
  #offset = 0;
  #playing = null;
  #loading = new AbortController();
  /** Those on the page, each with the `revision` that it was listed in. */
  segments = [];

  /** `onPlay` and `onCorrect` get a segment, and `onFailure` a Failure. */
  constructor(handlers) {
    this.#handlers = handlers;
    filter.onchange = () => this.#turnTo(0);
    chapterMenu.onchange = () => {
      filter.value = "all";
      // A chapter without speech has no segment of its own.
      const chapter = this.#job.chapters.slice(chapterMenu.selectedIndex).find((each) => each.first_segment !== null);
      this.#turnTo(chapter?.first_segment ?? this.#job.segment_count);
    };
    onPress(element("earlier"), () => this.#turnPage(-PAGE_LENGTH));
    onPress(element("later"), () => this.#turnPage(PAGE_LENGTH));
  }

  get onlyDoubtful() {
    return filter.value === "doubtful";
  }

  reset() {
    this.#loading.abort();
    [this.#job, this.#offset, this.segments, filter.value] = [null, 0, [], "all"];
    list.replaceChildren();
  }

  async show(job) {
    this.#job = job;
    write(element("only-doubtful"), `Doubtful (${doubtfulCount(job)})`);
    element("chapter-field").hidden = !job.chapters.length;
    fillMenu(chapterMenu, job.chapters.map(({ index, title }) => [`${index}`, title || `Part ${index + 1}`]));
    await this.#load();
  }

  /** Mark the sentence that sounds, and turn the page when the listener reaches its end. */
  markPlaying(index) {
    const last = this.segments.at(-1)?.index;
    const hasPassedEnd = !this.onlyDoubtful && this.#playing === last && index === last + 1;
    this.#playing = index;
    if (hasPassedEnd) this.#turnTo(index);
    else this.#fill();
  }

  async #turnPage(step) {
    await this.#turnTo(Math.max(0, this.#offset + step));
    element("review").scrollIntoView();
  }

  async #turnTo(offset) {
    this.#offset = offset;
    await this.#load().catch(this.#handlers.onFailure);
    const chapter = this.segments[0]?.chapter ?? null;
    if (chapter !== null && document.activeElement !== chapterMenu) chapterMenu.value = chapter;
  }

  async #load() {
    this.#loading.abort();
    const { signal } = (this.#loading = new AbortController());
    const query = { offset: this.#offset, limit: PAGE_LENGTH, doubtful: this.onlyDoubtful };
    const { segments, revision, next_offset: next } = await listSegments(this.#job.id, query, signal);
    if (!segments.length && this.#offset) return this.#turnTo(Math.max(0, this.#offset - PAGE_LENGTH));
    this.segments = segments.map((segment) => ({ ...segment, revision }));
    this.#fill();
    element("pager").classList.toggle("single", !this.#offset && next === null);
    enable(element("earlier"), this.#offset > 0);
    enable(element("later"), next !== null);
    const total = this.onlyDoubtful ? doubtfulCount(this.#job) : number(this.#job.segment_count);
    const range = `${number(this.#offset + 1)}–${number(this.#offset + segments.length)} of ${total}`;
    write(element("page"), segments.length ? range : "No sentence is in doubt.");
  }

  #fill() {
    fillRows(list, "sentence-row", this.segments, (row, segment) => {
      const [play, correct] = row.querySelectorAll("button");
      const isSpoken = segment.start_ms !== null;
      row.classList.toggle("unspoken", !isSpoken);
      row.setAttribute("aria-current", segment.index === this.#playing);
      write(row.querySelector(".words"), segment.text);
      write(row.querySelector(".remark"), describeSentence(segment));
      play.setAttribute("aria-label", `Play sentence ${segment.index + 1}`);
      correct.setAttribute("aria-label", `Correct sentence ${segment.index + 1}`);
      enable(play, isSpoken);
      onPress(play, () => this.#handlers.onPlay(segment));
      onPress(correct, () => this.#handlers.onCorrect(segment));
    });
  }
}

/** A sentence may be both doubtful and cut short, and the job names only the first of each kind. */
function doubtfulCount(job) {
  const named = [...job.doubtful, ...job.truncated];
  const distinct = new Set(named.map((segment) => segment.text_start)).size;
  return number(distinct) + (named.length < job.doubtful_count + job.truncated_count ? "+" : "");
}
