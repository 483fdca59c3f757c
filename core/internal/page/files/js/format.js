// Figures and values as people read them.

/** @import { Field, Row, Value } from "./types.js" */

/** Stands for a figure that is not known, which is not the same as zero. */
export const UNKNOWN = "–";

export const NO_TASKS = "No tasks are running.";

const LOCALE = "en-US";
const whole = new Intl.NumberFormat(LOCALE, { maximumFractionDigits: 0 });
const threeDigits = new Intl.NumberFormat(LOCALE, { maximumSignificantDigits: 3 });
const abridged = new Intl.NumberFormat(LOCALE, { maximumSignificantDigits: 3, notation: "compact" });
const timeOfDay = new Intl.DateTimeFormat(LOCALE, { timeStyle: "medium", hourCycle: "h23" });
const day = new Intl.DateTimeFormat(LOCALE, { dateStyle: "medium" });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n */
export const compact = (n) => abridged.format(n);

/**
 * Gives all digits while they are few enough to take in.
 * @param {number} n
 */
export const brief = (n) => (n >= 100 && n < 1e6 ? count(n) : compact(n));

/**
 * @param {number} n
 * @param {string} noun
 */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number | null} share */
export function percent(share) {
  if (share === null) return UNKNOWN;
  return `${(share * 100).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
}

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  let unit = 0;
  for (; n >= 1000 && unit < units.length - 1; unit++) n /= 1024;
  return `${threeDigits.format(n)} ${units[unit]}`;
}

/**
 * The server gives zero for a time that it has not measured.
 * @param {number} seconds
 */
export function duration(seconds) {
  if (seconds <= 0) return UNKNOWN;
  if (seconds < 1e-3) return `${threeDigits.format(seconds * 1e6)} µs`;
  if (seconds < 1) return `${threeDigits.format(seconds * 1e3)} ms`;
  return seconds < 60 ? `${threeDigits.format(seconds)} s` : span(seconds);
}

/** @param {number} seconds */
export function span(seconds) {
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days > 0) return `${days} d ${hours % 24} h`;
  if (hours > 0) return `${hours} h ${minutes % 60} min`;
  return minutes > 0 ? `${minutes} min` : `${Math.floor(seconds)} s`;
}

/**
 * Gives the viewer's time of day.
 * @param {number | string} time
 */
export const clock = (time) => timeOfDay.format(new Date(time));

/**
 * Is clock, with the date unless that is today's.
 * @param {number | string} time
 */
export function moment(time) {
  const date = day.format(new Date(time));
  return date === day.format() ? clock(time) : `${date}, ${clock(time)}`;
}

/** @param {Field} field */
export const isNumeric = (field) => /^(u?int|float|decimal)/.test(field.type);

/**
 * Puts commas into a number's text, and changes no digit.
 * @param {string} number
 */
export const grouped = (number) => number.replace(/^-?\d+/, (digits) => digits.replace(/\B(?=(\d{3})+$)/g, ","));

/**
 * Returns how to show a column of numbers: with commas, and decimals with as many places as the longest.
 * @param {Field} field
 * @param {Row[]} rows
 * @returns {(row: Row) => string}
 */
export function numbersOf({ name, type }, rows) {
  /** @param {Row} row */
  const parts = (row) => String(row[name]).split(".");
  const places = type.startsWith("decimal") ? Math.max(0, ...rows.map((row) => parts(row)[1]?.length ?? 0)) : 0;
  return (row) => {
    const [whole, fraction = ""] = parts(row);
    return row[name] === null || (!fraction && !places) ? grouped(whole) : `${grouped(whole)}.${fraction.padEnd(places, "0")}`;
  };
}

/**
 * Names the values that would otherwise show as nothing.
 * @param {Value} value
 */
export function valueText(value) {
  return { text: value === "" ? "empty" : String(value), absent: value === null || value === "" };
}
