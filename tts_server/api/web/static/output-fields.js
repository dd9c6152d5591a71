// The controls for a book's file: its format, loudness, quality and own tags. A new book and an export both have them.

import { fillMenu, fromTemplate } from "./dom.js";
import { FORMATS, LOUDNESSES } from "./wording.js";

const TAGS = ["title", "author", "narrator"];
/** Those of the formats that have a choice, in kbit/s. */
const USUAL_BITRATES = new Map(Object.entries({ m4b: 64, m4a: 64, mp3: 64, aac: 64, opus: 48, epub: 64 }));
// Each of those formats has these.
const BITRATES = [32, 48, 64, 96, 128, 192];

export class OutputFields {
  #format;
  #fields = {};
  /** The tags as the book has them. */
  #tags = {};

  /** `format` is a menu, and `box` gets the other controls. */
  constructor(format, box) {
    this.#format = format;
    box.append(fromTemplate("output-fields"));
    for (const field of box.querySelectorAll("[name]")) {
      this.#fields[field.name] = field;
      field.id = field.closest(".field").querySelector("label").htmlFor = `${box.id}-${field.name}`;
    }
    fillMenu(format, [...FORMATS]);
    fillMenu(this.#fields.loudness, [...LOUDNESSES, ["other", "Another level…"]]);
    for (const menu of [format, this.#fields.loudness]) menu.addEventListener("change", () => this.#offerWhatApplies());
  }

  /** Show a job's settings. A preview has only tags. */
  reset(book) {
    const { loudness, lufs, bitrate, cover, removeCover } = this.#fields;
    const [format, level] = [book.format ?? "wav", `${book.loudness ?? ""}`];
    fillMenu(this.#format, [...FORMATS, ...(FORMATS.has(format) ? [] : [[format, format.toUpperCase()]])]);
    this.#format.value = format;
    loudness.value = LOUDNESSES.has(level) ? level : "other";
    lufs.value = LOUDNESSES.has(level) ? "" : level;
    const isChosen = book.bitrate && book.bitrate !== USUAL_BITRATES.get(format) && level !== "acx";
    const rates = [...new Set([...BITRATES, ...(isChosen ? [book.bitrate] : [])])].sort((a, b) => a - b);
    fillMenu(bitrate, [["", "The format’s usual"], ...rates.map((rate) => [`${rate}`, `${rate} kbit/s`])]);
    bitrate.value = isChosen ? book.bitrate : "";
    cover.value = "";
    removeCover.checked = false;
    removeCover.closest(".field").hidden = !book.has_cover;
    for (const name of TAGS) this.#fields[name].value = this.#tags[name] = book[name] ?? "";
    this.#offerWhatApplies();
  }

  /** Show a document's tags, where the user has not typed others. */
  suggestTags(preview) {
    for (const name of TAGS) {
      if (this.#fields[name].value === this.#tags[name]) this.#fields[name].value = preview[name] ?? "";
      this.#tags[name] = preview[name] ?? "";
    }
  }

  /** Points the user to a wrong level. */
  isValid() {
    const { lufs } = this.#fields;
    if (!lufs.validity.valid) lufs.closest("details")?.setAttribute("open", "");
    return lufs.reportValidity();
  }

  get options() {
    const { loudness, lufs, bitrate } = this.#fields;
    const level = loudness.value === "other" ? lufs.value : loudness.value;
    return {
      format: this.#format.value,
      loudness: Number(level) || level || null,
      bitrate: (this.#hasBitrate && Number(bitrate.value)) || null,
    };
  }

  /** An empty one is to be removed. The cover is a file. */
  get changedTags() {
    const { cover, removeCover } = this.#fields;
    const typed = TAGS.map((name) => [name, this.#fields[name].value]);
    return {
      ...Object.fromEntries(typed.filter(([name, value]) => value !== this.#tags[name])),
      ...(removeCover.checked && { cover: "" }),
      ...(cover.files.length && { cover: cover.files[0] }),
    };
  }

  /** Audible's rules set the bitrate themselves. */
  get #hasBitrate() {
    return USUAL_BITRATES.has(this.#format.value) && this.#fields.loudness.value !== "acx";
  }

  #offerWhatApplies() {
    const { loudness, lufs, bitrate } = this.#fields;
    lufs.closest(".field").hidden = lufs.disabled = loudness.value !== "other";
    bitrate.closest(".field").hidden = !this.#hasBitrate;
  }
}
