// A book's sentences, or those that a search finds, a page at a time so that its length does not matter.

import { element, enable, fillMenu, fillRows, onPress, write } from "./dom.js";
import { unescaped } from "./escapes.js";
import { listSegments } from "./jobs.js";
import { clock, count, inLine, number } from "./units.js";
import { describeSentence, describeVoice } from "./wording.js";

const PAGE_LENGTH = 25;
const TYPING_PAUSE_MS = 300;

const [list, kindMenu, chapterMenu, search] = ["sentences", "filter", "chapter", "search"].map(element);

export class Sentences {
  #handlers;
  #job = null;
  /** The sounding sentence's `index` in the book, and its `offset` in the list of a `filter`. */
  #playing = null;
  #loading = new AbortController();
  #typing;
  /** Those on the page, each with the `revision` that it was listed in. */
  #segments = [];
  /** The fields of a query that choose which sentences are listed. None for all. */
  filter = {};
  /** The place of the page's first sentence in that list. */
  offset = 0;

  /** `onPlay` gets an offset, `onCorrect` a segment, and `attempt` an action that may fail. */
  constructor(handlers) {
    this.#handlers = handlers;
    kindMenu.onchange = () => this.#applyFilter();
    search.oninput = () => {
      clearTimeout(this.#typing);
      this.#typing = setTimeout(() => this.#applyFilter(), TYPING_PAUSE_MS);
    };
    chapterMenu.onchange = () => {
      // A chapter without speech has no segment of its own.
      const chapter = this.#job.chapters.slice(chapterMenu.selectedIndex).find((each) => each.first_segment !== null);
      this.#clearFilter();
      this.#turnTo(chapter?.first_segment ?? this.#job.segment_count);
    };
    onPress(element("earlier"), () => this.#turnPage(-PAGE_LENGTH), { repeats: true });
    onPress(element("later"), () => this.#turnPage(PAGE_LENGTH), { repeats: true });
  }

  reset() {
    this.#loading.abort();
    this.#clearFilter();
    [this.#job, this.offset, this.#segments] = [null, 0, []];
    fillMenu(chapterMenu, []);
    list.replaceChildren();
    write(element("page"), "");
  }

  async show(job) {
    this.#job = job;
    write(element("only-doubtful"), `Doubtful (${doubtfulCount(job)})`);
    element("chapter-field").hidden = !job.chapters.length;
    fillMenu(chapterMenu, job.chapters.map(({ index, title }) => [`${index}`, title || `Part ${index + 1}`]));
    await this.#load();
  }

  /** Mark the sentence that sounds and keep it in view, unless the user has gone to read elsewhere. */
  async markPlaying(playing) {
    const isFollowed = playing && (!this.#playing || isOnScreen(this.#rowOf(this.#playing.index)));
    this.#playing = playing;
    this.#fill();
    if (!isFollowed) return;
    const place = playing.filter === this.filter ? playing.offset : this.#isFiltered ? null : playing.index;
    if (!this.#rowOf(playing.index) && place !== null) await this.#turnTo(place);
    reveal(this.#rowOf(playing.index));
    if (document.activeElement !== chapterMenu) this.#showChapter();
  }

  async showPlaying() {
    const index = this.#playing?.index;
    if (this.#rowOf(index)) reveal(this.#rowOf(index));
    else if (this.#playing) await this.#showInBook(index);
  }

  get #isFiltered() {
    return Object.keys(this.filter).length > 0;
  }

  #rowOf(index) {
    return list.children[this.#segments.findIndex((segment) => segment.index === index)];
  }

  #applyFilter() {
    const words = /[\p{L}\p{N}]/u.test(search.value) && search.value.trim();
    this.filter = { ...(kindMenu.value === "doubtful" && { doubtful: true }), ...(words && { search: words }) };
    this.#turnTo(0);
  }

  #clearFilter() {
    clearTimeout(this.#typing);
    [kindMenu.value, search.value] = ["all", ""];
    if (this.#isFiltered) this.filter = {};
  }

  async #showInBook(index) {
    this.#clearFilter();
    await this.#turnTo(Math.max(0, index - 2));
    this.#rowOf(index)?.querySelector(".play").focus({ preventScroll: true });
    reveal(this.#rowOf(index));
  }

  async #turnPage(step) {
    await this.#turnTo(Math.max(0, this.offset + step));
    element("review").scrollIntoView();
  }

  async #turnTo(offset) {
    this.offset = offset;
    await this.#handlers.attempt(() => this.#load());
    if (document.activeElement !== chapterMenu) this.#showChapter();
  }

  /** The menu names the chapter of the sentence that sounds, or else of the page's first. */
  #showChapter() {
    const sounding = this.#segments.find(({ index }) => index === this.#playing?.index);
    const chapter = (sounding ?? this.#segments[0])?.chapter ?? null;
    if (chapter !== null) chapterMenu.value = chapter;
  }

  async #load() {
    this.#loading.abort();
    const { signal } = (this.#loading = new AbortController());
    const query = { ...this.filter, offset: this.offset, limit: PAGE_LENGTH };
    const { segments, revision, next_offset: next } = await listSegments(this.#job.id, query, signal);
    if (!segments.length && this.offset) return this.#turnTo(Math.max(0, this.offset - PAGE_LENGTH));
    this.#segments = segments.map((segment) => ({ ...segment, revision }));
    this.#fill();
    element("pager").classList.toggle("single", !this.offset && next === null);
    enable(element("earlier"), this.offset > 0);
    enable(element("later"), next !== null);
    write(element("page"), this.#describePage(next === null));
  }

  #describePage(isLast) {
    const { search, doubtful } = this.filter;
    const [first, last] = [this.offset + 1, this.offset + this.#segments.length].map(number);
    if (!this.#segments.length && search) return `No ${doubtful ? "doubtful " : ""}sentence has these whole words.`;
    if (!this.#segments.length) return "No sentence is in doubt.";
    if (search) return `${first}–${last} of ${isLast ? last : "more"} found`;
    return `${first}–${last} of ${doubtful ? doubtfulCount(this.#job) : number(this.#job.segment_count)}`;
  }

  #fill() {
    const { offset } = this;
    fillRows(list, "sentence-row", this.#segments, (row, segment, place) => {
      const [play, inBook, correct] = row.querySelectorAll("button");
      const [isSpoken, name] = [segment.start_ms !== null, `sentence ${segment.index + 1}`];
      const takes = segment.kept_takes > 1 && count(segment.kept_takes, "take");
      row.classList.toggle("unspoken", !isSpoken);
      row.setAttribute("aria-current", segment.index === this.#playing?.index);
      write(row.querySelector(".words"), unescaped(segment.text));
      write(row.querySelector(".note"), inLine(isSpoken && clock(segment.start_ms), describeVoice(segment), takes));
      write(row.querySelector(".remark"), describeSentence(segment));
      play.setAttribute("aria-label", `Play ${name}`);
      inBook.setAttribute("aria-label", `In context: ${name}`);
      correct.setAttribute("aria-label", `Correct ${name}`);
      inBook.hidden = !this.#isFiltered;
      enable(play, isSpoken);
      onPress(play, () => this.#handlers.onPlay(offset + place));
      onPress(inBook, () => this.#showInBook(segment.index));
      onPress(correct, () => this.#handlers.onCorrect(segment));
    });
  }
}

function isOnScreen(row) {
  const { top, bottom } = row?.getBoundingClientRect() ?? {};
  return bottom > 0 && top < innerHeight;
}

/** In the middle, so that the page need not move for each sentence. */
function reveal(row) {
  const bar = element("listening");
  const { top, bottom } = row?.getBoundingClientRect() ?? {};
  const floor = bar.hidden ? innerHeight : Math.min(innerHeight, bar.getBoundingClientRect().top);
  if (top < 0 || bottom > floor) row.scrollIntoView({ block: "center" });
}

/** A sentence may be both doubtful and cut short, and the job names only the first of each kind. */
function doubtfulCount(job) {
  const named = [...job.doubtful, ...job.truncated];
  const distinct = new Set(named.map((segment) => segment.text_start)).size;
  return number(distinct) + (named.length < job.doubtful_count + job.truncated_count ? "+" : "");
}
