// The names that a voice may say wrongly, to be heard and respelled before the book is made.

import { ClipPlayer } from "./clip-player.js";
import { element, fromTemplate, onPress, write } from "./dom.js";
import { Problem } from "./problem.js";
import { askFile, Failure, post } from "./server.js";
import { count, inLine } from "./units.js";

/** The mark of an entry that matches only its own letter case. */
const EXACT_CASE = /^=(?=\p{L})/u;

const list = element("rare-names");
const picker = element("pronunciations-file");

const writtenIn = (row) => row.querySelector(".written").value.trim();
const saidIn = (row) => row.querySelector(".said").value.trim();
const isTyped = (row) => !row.querySelector(".written").readOnly;

export class RareNames {
  #problem = new Problem(element("names-problem"));
  #player = new ClipPlayer(this.#problem);
  #voiceOptions;

  /** `voiceOptions` gives the options of the narrator's voice. */
  constructor(voiceOptions) {
    this.#voiceOptions = voiceOptions;
    onPress(element("add-name"), () => this.#add("").querySelector(".written").focus());
    onPress(element("load-pronunciations"), () => picker.click());
    picker.onchange = () => {
      const [file] = picker.files;
      picker.value = "";
      if (file) this.#problem.attempt(() => this.#load(file));
    };
  }

  /** What the user has respelled or added stays, whatever is found. */
  show({ rare_names: names }) {
    write(element("names-summary"), inLine("Names to listen to first", names.length && `${names.length} found`));
    const isFound = (row) => names.some(({ name }) => name === writtenIn(row));
    const isOwn = (row) => isTyped(row) || entriesOf(row).length > 0;
    for (const row of [...list.children]) if (!isOwn(row) && !isFound(row)) row.remove();
    for (const { name, count: times } of names) write(this.#rowOf(name).querySelector(".note"), count(times, "time"));
  }

  clear() {
    this.#player.stop();
    this.#problem.clear();
    list.replaceChildren();
  }

  get pronunciations() {
    return pronunciationsIn([...list.children]);
  }

  #rowOf(name) {
    return [...list.children].find((row) => writtenIn(row) === name) ?? this.#add(name);
  }

  #add(name) {
    const row = list.appendChild(fromTemplate("name-row"));
    const play = row.querySelector(".play");
    Object.assign(row.querySelector(".written"), { value: name, readOnly: Boolean(name), tabIndex: name ? -1 : 0 });
    row.querySelector(".said").setAttribute("aria-label", `How ${name || "it"} should sound`);
    play.setAttribute("aria-label", `Listen to ${name || "this name"}`);
    onPress(play, () => this.#player.toggle(play, (signal) => this.#speak(row, signal)));
    return row;
  }

  async #speak(row, signal) {
    if (!writtenIn(row)) throw new Failure({ code: "blank" });
    const request = { text: `${writtenIn(row)}.`, pronunciations: pronunciationsIn([row]), ...this.#voiceOptions() };
    return (await askFile("v1/synthesize", { ...post(request), signal })).blob;
  }

  async #load(file) {
    const table = await new Response(file).json().catch(() => null);
    const isTable = table?.constructor === Object && Object.values(table).every((said) => typeof said === "string");
    if (!isTable) throw new Failure({ code: "not_pronunciations" });
    for (const [entry, said] of Object.entries(table)) {
      const row = this.#rowOf(entry.replace(EXACT_CASE, ""));
      row.querySelector(".said").value = said;
      Object.assign(row.dataset, { entry, said });
    }
  }
}

/** Undefined if there are none. */
function pronunciationsIn(rows) {
  const entries = rows.flatMap(entriesOf);
  return entries.length ? Object.fromEntries(entries) : undefined;
}

/** A loaded entry keeps its form. A name that is typed leaves the word in lower case alone, as Job does job. */
function entriesOf(row) {
  const [written, said] = [writtenIn(row), saidIn(row)];
  if (!written || !(said || row.dataset.said === "")) return [];
  const isName = isTyped(row) && /^\p{Lu}.*\p{Ll}/u.test(written);
  const entries = isName ? [`=${written}`, written.toUpperCase()] : [row.dataset.entry ?? written];
  return entries.map((entry) => [entry, said]);
}
