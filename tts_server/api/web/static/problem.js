// A place where one failure at a time is told, for as long as it lasts.

import { write } from "./dom.js";
import { describeError } from "./error-wording.js";
import { needsKey, onKeyGiven, withKey } from "./key.js";
import { Failure } from "./server.js";
import { onStatus, status, statusPoll } from "./status.js";

/** These are over once the server is back. If it was never seen to be away, they stay long enough to be read. */
const PASSING = new Set([
  ...["not_ready", "shutting_down", "engine_unavailable", "engine_stalled", "stalled"],
  ...["unreachable", "connection_lost", "request_timeout", "overloaded", "too_many_sockets", "too_many_streams"],
  "rate_limited",
]);
const READING_MS = 10_000;

export class Problem {
  #place;
  #failure = null;
  #overAt = 0;

  constructor(place) {
    this.#place = place;
    onKeyGiven(() => this.#failure && needsKey(this.#failure) && this.clear());
    onStatus(() => {
      if (!PASSING.has(this.#failure?.code)) return;
      if (!status.isReady) this.#overAt = 0;
      else if (performance.now() >= this.#overAt) this.clear();
    });
  }

  show(failure) {
    this.showInPlace(failure);
    if (failure.code !== "aborted") this.#place.scrollIntoView({ block: "nearest" });
  }

  /** For a failure of something that the user did not ask for, which should not move the page. */
  showInPlace(failure) {
    if (failure instanceof Error && !(failure instanceof Failure)) throw failure;
    if (failure.code === "aborted") return;
    this.#failure = failure;
    this.#overAt = status.isReady ? performance.now() + Math.max(READING_MS, failure.retry_after_ms ?? 0) : 0;
    write(this.#place, describeError(failure));
    if (status.isReady && PASSING.has(failure.code)) statusPoll.start();
  }

  clear() {
    this.#failure = null;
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
      return false;
    }
  }
}
