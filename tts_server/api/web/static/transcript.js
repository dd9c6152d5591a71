// The text of a recording. The word that sounds is lit, and any word is a place to play from.

import { create } from "./dom.js";

// An estimated word may lie a little outside its own sound, and a gap between two should not flicker.
const AFTERGLOW_MS = 150;
// Playback moves on between two presses of an arrow, and must not undo the first.
const SAME_STEPPING_MS = 2_000;
const STEPS = { ArrowLeft: -1, ArrowRight: 1 };

const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey || event.shiftKey;

export class Transcript {
  #box;
  #recording = null;
  #codePoints = [];
  #timeOf = new WeakMap();
  /** Each has its `node`, and the offsets `next` and `end` of the part that is not yet split into words. */
  #segments = [];
  /** Each is {node, start, end}, in milliseconds. */
  #words = [];
  #wordsTaken = 0;
  #current = -1;
  #lit = null;
  #playFrom;
  #lastStep = null;

  /** `playFrom` gets milliseconds. */
  constructor(box, playFrom) {
    this.#box = box;
    this.#playFrom = playFrom;
    box.onclick = ({ target }) => {
      if (this.#timeOf.has(target) && getSelection().isCollapsed) this.#jumpTo(this.#timeOf.get(target));
    };
    box.onkeydown = (event) => {
      if (event.key === "Enter" && !hasModifier(event)) this.#jumpTo(0);
      else this.onArrow(event);
    };
  }

  /** Play from the word before or after, if the key is an arrow. */
  onArrow(event) {
    if (!(event.key in STEPS) || hasModifier(event) || event.defaultPrevented || !this.#words.length) return;
    event.preventDefault();
    const step = STEPS[event.key];
    const goesBackFurther = step < 0 && event.timeStamp - this.#lastStep?.time < SAME_STEPPING_MS;
    const from = goesBackFurther ? this.#lastStep.place : this.#current;
    const place = Math.max(0, Math.min(from + step, this.#words.length - 1));
    this.#jumpTo(this.#words[place].start);
    this.#current = place;
    this.#lastStep = step < 0 ? { place, time: event.timeStamp } : null;
    this.#reveal(this.#words[place].node);
  }

  #jumpTo(milliseconds) {
    this.#lastStep = null;
    this.#playFrom(milliseconds);
    this.#current = this.#placeAt(milliseconds);
  }

  #placeAt(milliseconds) {
    return this.#words.findLastIndex((word) => word.start <= milliseconds);
  }

  /** Catch up with a recording, and light the word at `milliseconds`. With null, none is lit. */
  show(recording, milliseconds) {
    if (recording !== this.#recording) this.#begin(recording);
    recording.segments.slice(this.#segments.length).forEach((segment) => this.#addSegment(segment));
    const { words } = recording;
    while (this.#wordsTaken < words.length && this.#addWord(words[this.#wordsTaken])) this.#wordsTaken++;
    if (milliseconds === null) return this.#light(null);
    const previous = this.#words[this.#current];
    this.#current = this.#placeAt(milliseconds);
    const word = this.#words[this.#current];
    this.#light(word && milliseconds < word.end + AFTERGLOW_MS ? word.node : null);
    // Someone who has scrolled away is reading elsewhere.
    if (word && word !== previous && (!previous || this.#isInView(previous.node))) this.#reveal(word.node);
  }

  #begin(recording) {
    this.#recording = recording;
    // The server counts code points, where a string counts UTF-16 units.
    this.#codePoints = Array.from(recording.request.text);
    [this.#segments, this.#words, this.#wordsTaken, this.#current] = [[], [], 0, -1];
    this.#lastStep = null;
    this.#box.replaceChildren();
  }

  #addSegment({ text_start: textStart, text_end: end, start_ms: time }) {
    const shownUntil = this.#segments.at(-1)?.end ?? textStart;
    const next = Math.max(textStart, shownUntil);
    const node = create("span");
    node.append(this.#slice(next, end));
    this.#timeOf.set(node, time);
    this.#box.append(this.#slice(shownUntil, next), node);
    this.#segments.push({ node, next, end });
  }

  /** Returns false for a word that has come before its segment. */
  #addWord({ text_start: textStart, text_end: textEnd, start_ms: start, end_ms: end }) {
    if (textStart >= (this.#segments.at(-1)?.end ?? 0)) return false;
    const segment = this.#segments.findLast(({ next }) => next <= textStart);
    if (!segment || textEnd > segment.end) return true;
    const node = create("span", { className: "word", textContent: this.#slice(textStart, textEnd) });
    segment.node.lastChild.replaceWith(this.#slice(segment.next, textStart), node, this.#slice(textEnd, segment.end));
    segment.next = textEnd;
    this.#timeOf.set(node, start);
    this.#words.push({ node, start, end });
    return true;
  }

  #slice(start, end) {
    return this.#codePoints.slice(start, end).join("");
  }

  #light(node) {
    if (node === this.#lit) return;
    this.#lit?.classList.remove("lit");
    node?.classList.add("lit");
    this.#lit = node;
  }

  #isInView({ offsetTop: top, offsetHeight: height }) {
    return top + height > this.#box.scrollTop && top < this.#box.scrollTop + this.#box.clientHeight;
  }

  /** Only the box scrolls, never the page. */
  #reveal({ offsetTop: top, offsetHeight: height }) {
    const { scrollTop, clientHeight } = this.#box;
    if (top < scrollTop || top + height > scrollTop + clientHeight) this.#box.scrollTop = top - height;
  }
}
