// The table browser. It is not live: all of its pages are of one batch.

/** @import { Column } from "./grid.js" */
/** @import { Field, Page, Row, Table } from "./types.js" */

import { getRows } from "./api.js";
import { find, setChoices, setText } from "./dom.js";
import { count, grouped, isNumeric, numbersOf, valueText } from "./format.js";
import { showGrid } from "./grid.js";
import { choose, chosen } from "./place.js";
import { Reader } from "./reader.js";
import { messageOf } from "./request.js";

const PAGE_ROWS = 50;

/** Pages are kept for going back, since a cursor expires. */
const KEPT_PAGES = 100;

/** @type {HTMLSelectElement} */
const menu = find("#browse-table");
/** @type {HTMLInputElement} */
const box = find("#browse-search");
/** @type {HTMLButtonElement[]} */
const [previous, next] = [find("#browse-previous"), find("#browse-next")];

/**
 * A Walk is a pass through one table. `skipped` counts the rows before its kept pages.
 * @typedef {{table: Table, search: string, pages: Page[], at: number, skipped: number}} Walk
 * @type {Walk | null}
 */
let walk = null;

/** @type {Reader<Page>} */
const reader = new Reader(addPage, (error) => showNothing(`The page cannot be read: ${messageOf(error)}.`));

menu.addEventListener("change", () => choose({ table: menu.value, search: "" }));
find("#browse-form").addEventListener("submit", (event) => {
  event.preventDefault();
  if (walk?.search === box.value) begin(walk.table, walk.search);
  else choose({ search: box.value });
});
find("#browse-refresh").addEventListener("click", () => walk && begin(walk.table, walk.search));
previous.addEventListener("click", () => turn(-1));
next.addEventListener("click", () => turn(1));

/** @param {Table[]} tables */
export function showTables(tables) {
  const table = tables.find((t) => t.name === chosen("table")) ?? tables.at(0);
  if (!table) {
    suspendTables("This job has no tables.");
    return;
  }
  find("#tables header").hidden = false;
  setChoices(
    menu,
    tables.map((t) => t.name),
    table.name,
  );
  if (walk?.table.name !== table.name || walk.search !== chosen("search")) begin(table, chosen("search"));
}

/** @param {string} reason */
export function suspendTables(reason) {
  find("#tables header").hidden = true;
  leaveTables();
  showNothing(reason);
}

/** Lets go of the pages, so that the next visit shows the newest batch. */
export function leaveTables() {
  walk = null;
  reader.forget();
}

/**
 * @param {Table} table
 * @param {string} search
 */
function begin(table, search) {
  walk = { table, search, pages: [], at: -1, skipped: 0 };
  box.value = search;
  showNothing("Reading…");
  load(walk, "");
}

/**
 * @param {Walk} from
 * @param {string} cursor
 */
function load({ table, search }, cursor) {
  previous.disabled = next.disabled = true;
  const query = { limit: String(PAGE_ROWS), ...(search && { search }), ...(cursor && { cursor }) };
  reader.forget();
  void reader.read("page", 0, () => getRows(table.name, query));
}

/** @param {number} step */
function turn(step) {
  if (!walk) return;
  if (walk.pages[walk.at + step]) showPage(walk, walk.at + step);
  else load(walk, walk.pages[walk.at].cursor ?? "");
}

/** @param {Page} page */
function addPage(page) {
  if (!walk) return;
  // A search may look through a stretch of the table and find nothing in it.
  if (page.rows.length === 0 && page.cursor) {
    load(walk, page.cursor);
    return;
  }
  if (page.rows.length === 0 && walk.pages.length > 0) walk.pages[walk.at].cursor = null;
  else walk.pages.push(page);
  if (walk.pages.length > KEPT_PAGES) walk.skipped += walk.pages.shift()?.rows.length ?? 0;
  showPage(walk, walk.pages.length - 1);
}

/**
 * @param {Walk} of
 * @param {number} at
 */
function showPage(of, at) {
  of.at = at;
  const { txid, rows, cursor, gaps } = of.pages[at];
  const before = of.pages.slice(0, at).reduce((sum, page) => sum + page.rows.length, of.skipped);
  const range = rows.length ? `rows ${count(before + 1)}–${count(before + rows.length)}, ` : "";
  setText(
    find("#browse-note"),
    `${range}as of batch ${grouped(txid)}${gaps?.length ? "; incomplete: left out of some batches" : ""}`,
  );
  previous.disabled = at === 0;
  next.disabled = !cursor;
  const columns = Object.keys(rows[0] ?? {}).map((name) => column(of.table, name, rows));
  showGrid(find("#browse-grid"), columns, rows, of.search ? `No key contains “${of.search}”.` : "No rows yet.");
}

/**
 * A key is a name, even if it is a number, so only results get commas.
 * @param {Table} table
 * @param {string} name
 * @param {Row[]} rows
 * @returns {Column<Row>}
 */
function column({ keys, results }, name, rows) {
  /** @param {Field} field */
  const named = (field) => field.name === name;
  const measure = results.filter(isNumeric).find(named);
  if (measure) {
    const text = numbersOf(measure, rows);
    return [name, "number", (row) => ({ text: text(row), absent: row[name] === null })];
  }
  return [name, [...keys, ...results].some(named) ? "text" : "word", (row) => valueText(row[name])];
}

/** @param {string} reason */
function showNothing(reason) {
  setText(find("#browse-note"), "");
  showGrid(find("#browse-grid"), [], [], reason);
}
