// Which of a document's chapters are to be read.

import { element, fillRows, write } from "./dom.js";
import { duration } from "./units.js";

const list = element("chapter-choices");
const all = element("all-chapters");
let chapters = [];

const boxes = () => [...list.querySelectorAll("input")];

function chosen() {
  const ticked = boxes().map((box) => box.checked);
  return chapters.filter((_, place) => ticked[place]);
}

/** With `keepChoice`, the preview is of the same document, and a chapter that was not ticked stays so. */
export function showChapters(preview, { keepChoice }) {
  const ticked = new Set(chosen());
  const pairs = keepChoice ? counterparts(chapters, preview.chapters) : [];
  const unwanted = new Set(pairs.filter(([earlier]) => !ticked.has(earlier)).map(([, later]) => later));
  chapters = preview.chapters;
  element("draft-chapters").hidden = !chapters.length;
  fillRows(list, "choice-row", chapters, (row, chapter) => {
    const { number, title, audio_ms: milliseconds } = chapter;
    const [box, name, length] = row.children;
    box.checked = !unwanted.has(chapter);
    write(name, number ? title || `Chapter ${number}` : "Before the first chapter");
    write(length, duration(milliseconds));
  });
  showWhetherAll();
}

/**
 * Pair the chapters of two readings of one document. Titles may repeat, and numbers shift when text that is kept brings
 * chapters of its own. But the order holds, so the shorter list is looked for within the longer.
 */
function counterparts(earlier, later) {
  if (earlier.length > later.length) return counterparts(later, earlier).map((pair) => pair.reverse());
  let next = 0;
  return earlier.map((chapter, place) => {
    const candidates = later.slice(next, place + 1 + later.length - earlier.length);
    const namesakes = candidates.filter(({ title, number }) => title === chapter.title && !number === !chapter.number);
    const twin = namesakes.find(({ characters }) => characters === chapter.characters);
    const match = twin ?? namesakes[0] ?? candidates[0];
    next += candidates.indexOf(match) + 1;
    return [chapter, match];
  });
}

export const isAnyChosen = () => !chapters.length || chosen().length > 0;

/** In milliseconds, at the usual speed. */
export function chosenLength(preview) {
  return chapters.length ? chosen().reduce((sum, chapter) => sum + chapter.audio_ms, 0) : preview.audio_ms;
}

/** As the option `chapters` takes them, such as 1-3,5. Empty for all. */
export function chosenChapters() {
  const runs = [];
  for (const { number } of all.checked ? [] : chosen()) {
    if (runs.at(-1)?.last === number - 1) runs.at(-1).last = number;
    else runs.push({ first: number, last: number });
  }
  return runs.map(({ first, last }) => (first === last ? first : `${first}-${last}`)).join();
}

function showWhetherAll() {
  const { length } = chosen();
  all.checked = length === chapters.length;
  all.indeterminate = length > 0 && !all.checked;
}

list.onchange = showWhetherAll;
all.onchange = () => boxes().forEach((box) => (box.checked = all.checked));
