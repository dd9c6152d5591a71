// Draws a recording as bars, with the part that was heard in full colour.

import { SAMPLES_PER_PEAK } from "./recording.js";

const BAR_WIDTH = 3;
const BAR_STEP = 5;
const UNHEARD_ALPHA = 0.3;

export class Waveform {
  #canvas;
  #view = { peaks: [], heard: 0, span: 1 };

  constructor(canvas) {
    this.#canvas = canvas;
    new ResizeObserver(() => this.#resize()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#draw());
  }

  /** `heard` and `span`, the length that the whole width stands for, are in samples. */
  show(peaks, heard, span) {
    this.#view = { peaks, heard, span };
    this.#draw();
  }

  #resize() {
    this.#canvas.width = this.#canvas.clientWidth * devicePixelRatio;
    this.#canvas.height = this.#canvas.clientHeight * devicePixelRatio;
    this.#canvas.getContext("2d").scale(devicePixelRatio, devicePixelRatio);
    this.#draw();
  }

  #draw() {
    const { peaks, heard, span } = this.#view;
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    const pen = this.#canvas.getContext("2d");
    pen.clearRect(0, 0, width, height);
    pen.fillStyle = getComputedStyle(this.#canvas).color;

    const bars = Math.floor(width / BAR_STEP);
    const peaksPerBar = span / SAMPLES_PER_PEAK / bars;
    const levels = Array.from({ length: bars }, (_, bar) =>
      largest(peaks.slice(Math.floor(bar * peaksPerBar), Math.ceil((bar + 1) * peaksPerBar))),
    );
    const loudest = largest(levels) || 1;
    levels.forEach((level, bar) => {
      const barHeight = Math.max(BAR_WIDTH, (height * level) / loudest);
      pen.globalAlpha = bar / bars < heard / span ? 1 : UNHEARD_ALPHA;
      pen.beginPath();
      pen.roundRect(bar * BAR_STEP, (height - barHeight) / 2, BAR_WIDTH, barHeight, BAR_WIDTH / 2);
      pen.fill();
    });
  }
}

function largest(values) {
  return values.reduce((most, value) => Math.max(most, value), 0);
}
