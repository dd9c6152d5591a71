// A dialog that stays open, with all that was typed, until the server has accepted it.

import { onPress, whileBusy } from "./dom.js";
import { Problem } from "./problem.js";

export class FormDialog {
  #dialog;
  #problem;
  #action;

  constructor(dialog) {
    this.#dialog = dialog;
    this.#problem = new Problem(dialog.querySelector(".problem"));
    const submit = dialog.querySelector("button");
    onPress(dialog.querySelector(".cancel"), () => dialog.close());
    dialog.querySelector("form").onsubmit = async (event) => {
      event.preventDefault();
      if (submit.getAttribute("aria-disabled") === "true") return;
      const action = this.#action;
      const hasWorked = await whileBusy(submit, () => this.#problem.attempt(action));
      if (hasWorked && action === this.#action) dialog.close();
    };
  }

  /** `action` is run when the form is sent. */
  open(action) {
    this.#action = action;
    this.#problem.clear();
    this.#dialog.showModal();
  }
}
