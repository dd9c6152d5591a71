// The text box, with a highlight on the sentence that is being spoken.

export class Editor {
  #box;
  #textarea;
  #mirror;
  #spoken = null;

  constructor(box) {
    this.#box = box;
    this.#textarea = box.querySelector("textarea");
    this.#mirror = box.querySelector("#mirror");
    this.#textarea.addEventListener("input", () => this.#render());
    this.#textarea.setSelectionRange(this.text.length, this.text.length);
    this.#render();
  }

  get text() {
    return this.#textarea.value;
  }

  /** Put a word at the cursor, with spaces around it. */
  insert(word) {
    const { selectionEnd: place } = this.#textarea;
    const before = /\S/.test(this.text[place - 1] ?? "") ? " " : "";
    const after = /\s/.test(this.text[place] ?? "") ? "" : " ";
    this.#textarea.focus();
    this.#textarea.setSelectionRange(place, place);
    // Unlike setRangeText, this can be undone.
    document.execCommand("insertText", false, before + word + after);
  }

  /** Mark a sentence, given as {before, sentence}. Null clears the mark. */
  highlight(spoken) {
    this.#spoken = spoken;
    this.#render();
    const mark = this.#mirror.querySelector("mark");
    if (!mark) return;
    const [place, view] = [mark.getBoundingClientRect(), this.#box.getBoundingClientRect()];
    if (place.top < view.top || place.bottom > view.bottom) this.#box.scrollTop += place.top - view.top - 8;
  }

  #render() {
    const { before, sentence } = this.#spoken ?? {};
    // An edit may have moved the sentence, and no mark is better than a wrong one.
    if (!sentence || !this.text.startsWith(before + sentence)) return this.#mirror.replaceChildren(this.text);
    const mark = document.createElement("mark");
    mark.textContent = sentence;
    this.#mirror.replaceChildren(before, mark, this.text.slice(before.length + sentence.length));
  }
}
