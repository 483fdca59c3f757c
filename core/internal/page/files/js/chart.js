// One figure over time.

import { find, rem, setText } from "./dom.js";
import { clock } from "./format.js";

/** A young job's chart is this wide, so that a few samples do not fill it. */
const LEAST_SECONDS = 60;

/** No line is drawn between samples that are further apart. */
const GAP_SECONDS = 5;

/**
 * @typedef {object} Series
 * @property {{time: number, value: number | null}[]} points with times in milliseconds
 * @property {string} unit
 * @property {(value: number) => string} format
 * @property {string} empty what to say if there is no line to draw
 */

export class Chart {
  #card;
  #holder;
  #plot;
  /** @type {Series} */
  #series = { points: [], unit: "", format: String, empty: "" };
  #rem = 0;

  /** @param {HTMLElement} card */
  constructor(card) {
    this.#card = card;
    this.#holder = find(".plot", card);
    this.#plot = this.#newPlot();
    new ResizeObserver(() => this.#resize()).observe(this.#holder);
  }

  /** @param {Series} series */
  show(series) {
    this.#series = series;
    const drawable = series.points.filter((point) => point.value !== null).length > 1;
    this.#holder.hidden = !drawable;
    setText(find(".empty", this.#card), drawable ? "" : series.empty);
    this.#draw();
  }

  #draw() {
    /** @type {[number[], (number | null)[]]} */
    const [times, values] = [[], []];
    for (const { time, value } of this.#series.points) {
      const last = times.at(-1) ?? Infinity;
      if (time / 1000 - last > GAP_SECONDS) {
        times.push(last + 1);
        values.push(null);
      }
      times.push(time / 1000);
      values.push(value);
    }
    this.#plot.setData([times, values]);
    this.#caption(this.#plot);
  }

  #resize() {
    // The axes' type is fixed when a plot is made.
    if (rem() !== this.#rem) {
      this.#plot.destroy();
      this.#plot = this.#newPlot();
      this.#draw();
    }
    const { clientWidth: width, clientHeight: height } = this.#holder;
    if (width > 0) this.#plot.setSize({ width, height });
  }

  /** @param {uPlot} plot */
  #caption({ cursor: { idx }, data: [times, values] }) {
    const { unit, format } = this.#series;
    const value = typeof idx === "number" ? values[idx] : null;
    const pointed = typeof idx === "number" && typeof value === "number";
    setText(find(".note", this.#card), pointed ? `${unit}: ${format(value)} at ${clock(times[idx] * 1000)}` : unit);
  }

  #newPlot() {
    const unit = (this.#rem = rem());
    const style = getComputedStyle(this.#card);
    /** @type {(name: string, alpha?: string) => () => string} */
    const colour =
      (name, alpha = "") =>
      () =>
        style.getPropertyValue(name) + alpha;
    const axis = { stroke: colour("--muted"), font: `${Math.round(0.8 * unit)}px ${style.fontFamily}`, ticks: { show: false } };
    /** @type {uPlot.Options} */
    const options = {
      width: 20 * unit,
      height: 8 * unit,
      padding: [0.5 * unit, 1.7 * unit, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false } },
      hooks: { setCursor: [(plot) => this.#caption(plot)] },
      scales: {
        x: { range: (_, first, last) => [Math.min(first, last - LEAST_SECONDS), last] },
        y: { range: (_, _least, most) => [0, Math.max(10, most * 1.15)] },
      },
      axes: [
        {
          ...axis,
          size: 1.5 * unit,
          space: 6.5 * unit,
          grid: { show: false },
          values: (_, times) => times.map((t) => clock(t * 1000)),
        },
        {
          ...axis,
          size: 4.2 * unit,
          space: (_, _axis, _least, _most, height) => Math.max(1.5 * unit, height / 6),
          grid: { stroke: colour("--line"), width: 1 },
          values: (_, values) => values.map((v) => this.#series.format(v)),
        },
      ],
      series: [{}, { stroke: colour("--series"), fill: colour("--series", "1f"), width: unit / 8, points: { show: false } }],
    };
    return new uPlot(options, [[], []], this.#holder);
  }
}
