// A dialog that stays open, with all that was typed, until the server has accepted it.

import { enable, isEnabled, onPress } from "./dom.js";
import { Problem } from "./problem.js";

export class FormDialog {
  #dialog;
  #action;
  #subject = null;

  constructor(dialog) {
    this.#dialog = dialog;
    this.problem = new Problem(dialog.querySelector(".problem"));
    const cancel = dialog.querySelector(".cancel");
    onPress(cancel, () => this.#finish());
    // What has been sent cannot be called back, so the dialog does not pretend to.
    dialog.oncancel = () => isEnabled(cancel);
    dialog.querySelector("form").onsubmit = (event) => {
      event.preventDefault();
      this.send(this.#action);
    };
  }

  /**
   * `action` is run when the form is sent. `fill` sets the fields, unless the dialog was last left by Escape while it
   * had the same `subject`: a slip should not cost an edit.
   */
  open(action, { subject, fill } = {}) {
    if (subject !== this.#subject) fill?.();
    [this.#action, this.#subject] = [action, subject];
    this.problem.clear();
    this.#dialog.showModal();
  }

  /** Run `action`, and close if it works. */
  async send(action) {
    const buttons = [...this.#dialog.querySelectorAll(".controls button")];
    if (!buttons.every(isEnabled)) return;
    const openedFor = this.#action;
    buttons.forEach((button) => enable(button, false));
    const hasWorked = await this.problem.attempt(action);
    buttons.forEach((button) => enable(button, true));
    if (hasWorked && openedFor === this.#action) this.#finish();
  }

  /** The next `open` fills the fields anew. */
  forget() {
    this.#subject = null;
  }

  #finish() {
    this.forget();
    this.#dialog.close();
  }
}
