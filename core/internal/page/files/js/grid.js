// Rows and columns of text.

/** @import { Tone } from "./dom.js" */

import { fill, find, make, setText, setTone } from "./dom.js";

/** @typedef {string | {text: string, tone?: Tone, absent?: boolean, href?: string}} Cell */

/**
 * A Column is a title, a style and how to fill it.
 * @template T
 * @typedef {[string, "name" | "number" | "word" | "text" | "raw", (row: T, index: number) => Cell]} Column
 */

/**
 * @template T
 * @param {HTMLElement} grid
 * @param {Column<T>[]} columns
 * @param {T[]} rows
 * @param {string} empty what to say if there are no rows
 */
export function showGrid(grid, columns, rows, empty = "") {
  if (!grid.firstChild) grid.append(make("table", "", make("thead", "", make("tr")), make("tbody")), make("p", "empty"));
  find("table", grid).hidden = rows.length === 0;
  setText(find(".empty", grid), rows.length === 0 ? empty : "");
  fill(find("thead tr", grid), columns, newHeading, (th, [title, style]) => {
    th.className = style;
    setText(th, title);
  });
  fill(find("tbody", grid), rows, newRow, (tr, row, i) => {
    fill(tr, columns, newCell, (td, [, style, cellOf]) => {
      const cell = cellOf(row, i);
      const { text, tone, absent, href } = typeof cell === "string" ? { text: cell } : cell;
      td.className = absent ? `${style} absent` : style;
      setTone(td, tone);
      if (href) setLink(td, text, href);
      else if (td.firstElementChild) td.replaceChildren(text);
      else setText(td, text);
    });
  });
}

/**
 * @param {HTMLElement} cell
 * @param {string} text
 * @param {string} href
 */
function setLink(cell, text, href) {
  if (!cell.firstElementChild) cell.replaceChildren(make("a"));
  find("a", cell).setAttribute("href", href);
  setText(find("a", cell), text);
}

const newHeading = () => make("th");
const newRow = () => make("tr");
const newCell = () => make("td");
