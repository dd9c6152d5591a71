// The report of what a document holds that is not spoken.

import { element, fillRows, write } from "./dom.js";
import { count, inLine } from "./units.js";
import { describeExtra } from "./wording.js";

/** Fill the `<details>` with this id. */
export function showOmissions(id, omissions) {
  const details = element(id);
  const kinds = new Set(omissions.map(({ kind }) => describeExtra(kind)));
  details.hidden = !omissions.length;
  write(details.querySelector("summary"), `Not spoken: ${[...kinds].join(" · ")}`);
  fillRows(details.querySelector("ul"), "omission-row", omissions, (row, { kind, place, words, text }) => {
    write(row.children[0], inLine(describeExtra(kind), place, words && count(words, "word")));
    write(row.children[1], text);
  });
}
