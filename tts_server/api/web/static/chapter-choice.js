// Which of a document's chapters are to be read.

import { element, fillRows, write } from "./dom.js";
import { duration } from "./units.js";

const list = element("chapter-choices");
const all = element("all-chapters");
let chapters = [];

const boxes = () => [...list.querySelectorAll("input")];
const charactersIn = (some) => some.reduce((sum, chapter) => sum + chapter.characters, 0);

function chosen() {
  const ticked = boxes().map((box) => box.checked);
  return chapters.filter((_, place) => ticked[place]);
}

/** With `keepChoice`, a chapter whose title was not ticked stays so. */
export function showChapters(preview, { keepChoice }) {
  const earlier = new Set(chosen());
  const unwanted = new Set(chapters.filter((chapter) => keepChoice && !earlier.has(chapter)).map(({ title }) => title));
  chapters = preview.chapters;
  element("draft-chapters").hidden = !chapters.length;
  fillRows(list, "choice-row", chapters, (row, { number, title, characters }) => {
    const [box, name, length] = row.children;
    box.checked = !unwanted.has(title);
    write(name, number ? title || `Chapter ${number}` : "Before the first chapter");
    write(length, duration((preview.audio_ms * characters) / preview.characters));
  });
  showWhetherAll();
}

export function chosenShare() {
  return chapters.length ? charactersIn(chosen()) / charactersIn(chapters) : 1;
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
