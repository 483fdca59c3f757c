// Reads that cost the job some work, and so are made only when they could tell something new.

/**
 * A Reader keeps one panel up to date, and drops answers that were overtaken.
 * @template T
 */
export class Reader {
  #question = "";
  /** @type {unknown} */
  #version;
  #serial = 0;
  #waiting = false;
  #show;
  #fail;

  /**
   * @param {(answer: T) => void} show
   * @param {(error: unknown) => void} fail
   */
  constructor(show, fail) {
    this.#show = show;
    this.#fail = fail;
  }

  /**
   * Asks a new question at once, and the same one again only if the data has changed.
   * @param {string} question
   * @param {unknown} version
   * @param {() => Promise<T>} ask
   */
  async read(question, version, ask) {
    if (question === this.#question && (version === this.#version || this.#waiting)) return;
    const serial = ++this.#serial;
    [this.#question, this.#version, this.#waiting] = [question, version, true];
    try {
      const answer = await ask();
      if (serial === this.#serial) this.#show(answer);
    } catch (error) {
      if (serial !== this.#serial) return;
      this.expire();
      this.#fail(error);
    }
    if (serial === this.#serial) this.#waiting = false;
  }

  /** Has the question asked again, even if the data stays as it is. */
  expire() {
    this.#version = undefined;
  }

  /** Drops any answer that is on its way, and makes the next question a new one. */
  forget() {
    this.#serial++;
    this.#question = "";
  }
}
