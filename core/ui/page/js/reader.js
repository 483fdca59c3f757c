// Paces the reads that cost the job some work.

/** A repeated read rests this many times as long as it took, so a scan of a large table cannot hog the job. */
const REST_FACTOR = 10;

/**
 * A Reader keeps one panel up to date, and drops answers that were overtaken.
 * @template T
 */
export class Reader {
  #question = "";
  /** @type {unknown} */
  #version;
  #serial = 0;
  #restUntil = 0;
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
    const began = performance.now();
    if (question === this.#question && (version === this.#version || began < this.#restUntil)) return;
    const serial = ++this.#serial;
    [this.#question, this.#version, this.#restUntil] = [question, version, Infinity];
    try {
      const answer = await ask();
      if (serial === this.#serial) this.#show(answer);
    } catch (error) {
      if (serial !== this.#serial) return;
      this.#version = undefined;
      this.#fail(error);
    }
    if (serial === this.#serial) this.#restUntil = began + (performance.now() - began) * REST_FACTOR;
  }

  /** Drops any answer that is on its way, and makes the next question a new one. */
  forget() {
    this.#serial++;
    this.#question = "";
  }
}
