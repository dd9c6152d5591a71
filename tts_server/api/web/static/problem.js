// A place where one failure at a time is told.

import { write } from "./dom.js";
import { withKey } from "./key.js";
import { Failure } from "./server.js";
import { onStatus, status, statusPoll } from "./status.js";
import { describeError } from "./wording.js";

const OVER_WHEN_READY = new Set(["not_ready", "shutting_down", "unreachable", "engine_unavailable"]);

export class Problem {
  #place;
  #code;

  constructor(place) {
    this.#place = place;
    onStatus(() => status.isReady && OVER_WHEN_READY.has(this.#code) && this.clear());
  }

  show(failure) {
    if (failure instanceof Error && !(failure instanceof Failure)) throw failure;
    if (failure.code === "aborted") return;
    this.#code = failure.code;
    write(this.#place, describeError(failure));
    if (status.isReady && OVER_WHEN_READY.has(failure.code)) statusPoll.start();
  }

  clear() {
    this.#code = undefined;
    write(this.#place, "");
  }

  /** Do what the user asked for, with a key if need be. Resolves to whether it worked. */
  async attempt(action) {
    this.clear();
    try {
      await withKey(action);
      return true;
    } catch (failure) {
      this.show(failure);
      if (failure.code !== "aborted") this.#place.scrollIntoView({ block: "nearest" });
      return false;
    }
  }
}
