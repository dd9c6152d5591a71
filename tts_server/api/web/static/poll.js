// Asks again and again, one request at a time.

export class Poll {
  #look;
  #timer;
  #round = new AbortController();

  /** `look` gets a signal that tells when it is outdated, and resolves to the milliseconds until the next look. */
  constructor(look) {
    this.#look = look;
  }

  /** Look now, in place of any look that is under way, and go on from there. */
  async start() {
    this.stop();
    const { signal } = (this.#round = new AbortController());
    const wait = await this.#look(signal);
    if (!signal.aborted) this.#timer = setTimeout(() => this.start(), wait);
  }

  stop() {
    clearTimeout(this.#timer);
    this.#round.abort();
  }
}
