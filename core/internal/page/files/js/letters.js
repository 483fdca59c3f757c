// The newest dead letters, with their causes.

/** @import { Column } from "./grid.js" */
/** @import { Job, Letter } from "./types.js" */

import { getLetters } from "./api.js";
import { find, setText } from "./dom.js";
import { UNKNOWN, grouped } from "./format.js";
import { showGrid } from "./grid.js";
import { Reader } from "./reader.js";
import { messageOf } from "./request.js";

const NEWEST = 50;

/** @type {Column<Letter>[]} */
const COLUMNS = [
  ["Cause", "text", (l) => l.cause],
  ["Record or row", "raw", (l) => l.record || l.row || UNKNOWN],
  ["Step", "word", (l) => l.step || UNKNOWN],
  ["Stream", "word", (l) => l.stream || UNKNOWN],
  ["Partition", "text", (l) => l.partition || UNKNOWN],
  ["Offset", "number", (l) => (l.partition ? l.offset : UNKNOWN)],
  ["Batch", "number", (l) => grouped(l.txid)],
];

/** @type {Reader<{total: string, letters: Letter[]}>} */
const reader = new Reader(
  ({ total, letters }) => {
    const note =
      Number(total) > letters.length ? `the newest ${letters.length} of ${grouped(total)}` : `${total} in all, newest first`;
    const none = total === "0" ? "No dead letters." : `None of the job's ${grouped(total)} dead letters is stored with it.`;
    show(letters.length ? note : "", letters, none);
  },
  (error) => show("", [], `The dead letters cannot be read: ${messageOf(error)}.`),
);

/** @param {Job} job */
export function showLetters(job) {
  void reader.read("letters", job.dead_letters, () => getLetters(NEWEST));
}

/** @param {string} reason */
export function suspendLetters(reason) {
  reader.forget();
  show("", [], reason);
}

/**
 * @param {string} note
 * @param {Letter[]} letters
 * @param {string} empty
 */
function show(note, letters, empty) {
  setText(find("#letters-note"), note);
  showGrid(find("#letter-grid"), COLUMNS, letters, empty);
}
