// Lag, which each stream gives in a unit of its own.

/** @import { Stream } from "./types.js" */

import { brief, bytes } from "./format.js";

/**
 * @param {number} lag
 * @param {string} unit
 */
export const lagText = (lag, unit) => (unit === "bytes" ? bytes(lag) : brief(lag));

/**
 * Adds up the lags that are known, for each unit.
 * @param {Stream[]} streams
 */
export function lagByUnit(streams) {
  /** @type {Map<string, number>} */
  const totals = new Map();
  for (const { lag, lag_unit: unit } of streams) {
    if (lag !== null) totals.set(unit, (totals.get(unit) ?? 0) + lag);
  }
  return [...totals].map(([unit, lag]) => ({ unit, lag }));
}
