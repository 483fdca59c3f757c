// Live bars for the largest rows of a table, or of one of its windows.

/** @import { Field, Job, Page, Row, Table } from "./types.js" */

import { getRows } from "./api.js";
import { fill, find, make, setChoices, setText } from "./dom.js";
import { clock, isNumeric, moment, numbersOf, valueText } from "./format.js";
import { choose, chosen } from "./place.js";
import { Reader } from "./reader.js";
import { messageOf } from "./request.js";

const SIZES = ["10", "20", "50"];

/** The most rows that the server ranks at once. */
const MOST_ROWS = 1000;

/** @type {HTMLSelectElement[]} */
const [sizeMenu, tableMenu, byMenu] = [find("#top-n"), find("#top-table"), find("#top-by")];
/** @type {HTMLButtonElement[]} */
const [earlier, later, latest] = [find("#top-earlier"), find("#top-later"), find("#top-latest")];

/** The window on show, in milliseconds. Its length is zero until a row has told it. */
const shown = { start: 0, length: 0 };

/** @type {Reader<Page & {table: Table, by: Field}>} */
const reader = new Reader(showBars, (error) => showNothing(`The ranking cannot be read: ${messageOf(error)}.`));

sizeMenu.addEventListener("change", () => choose({ n: sizeMenu.value }));
byMenu.addEventListener("change", () => choose({ by: byMenu.value }));
tableMenu.addEventListener("change", () => choose({ top: tableMenu.value, by: "", window: "" }));
earlier.addEventListener("click", () => choose({ window: new Date(shown.start - shown.length).toISOString() }));
later.addEventListener("click", () => choose({ window: new Date(shown.start + shown.length).toISOString() }));
latest.addEventListener("click", () => choose({ window: "" }));

/** @param {Table} table */
const measures = ({ results, ranking }) => results.filter((f) => isNumeric(f) && (!ranking || f.name === ranking.by));

/**
 * A ranking of the smallest is read whole, so it must be short.
 * @param {Table} table
 */
const hasBars = ({ ranking }) => !ranking || ranking.descending || (ranking.n <= MOST_ROWS && !ranking.per);

/**
 * @param {Job} job
 * @param {Table[]} all
 */
export function showTop(job, all) {
  const tables = all.filter((t) => measures(t).length > 0 && hasBars(t));
  // A ranking is the default, since reading it takes no scan.
  const table = tables.find((t) => t.name === chosen("top")) ?? tables.find((t) => t.ranking && !t.ranking.per) ?? tables.at(0);
  if (!table) {
    suspendTop("This job has no table with a number to rank by.");
    return;
  }
  find("#top header").hidden = false;
  const by = measures(table).find((f) => f.name === chosen("by")) ?? measures(table)[0];
  const sizes = [...new Set(SIZES.map((size) => String(Math.min(Number(size), table.ranking?.n ?? Infinity))))];
  const top = sizes.includes(chosen("n")) ? chosen("n") : sizes[0];
  setChoices(sizeMenu, sizes, top);
  setChoices(
    tableMenu,
    tables.map((t) => t.name),
    table.name,
  );
  setChoices(
    byMenu,
    measures(table).map((f) => f.name),
    by.name,
  );
  find("#top-windows").hidden = !table.windowed;

  const bottom = table.ranking?.descending === false;
  setText(find("#top h2"), bottom ? "Bottom" : "Top");

  // The server gives the largest rows, so a ranking of the smallest is read whole.
  const query = {
    top: bottom ? String(MOST_ROWS) : top,
    by: by.name,
    ...(table.windowed && { window: chosen("window") || "latest" }),
  };
  void reader.read(JSON.stringify([table.name, top, query]), job.txid, async () => {
    const page = await getRows(table.name, query);
    if (Number(page.txid) < job.txid) reader.expire(); // The server gave an earlier scan's answer.
    if (bottom) page.rows = page.rows.sort((a, b) => Number(a.rank) - Number(b.rank)).slice(0, Number(top));
    return { table, by, ...page };
  });
}

/** @param {string} reason */
export function suspendTop(reason) {
  find("#top header").hidden = true;
  reader.forget();
  showNothing(reason);
}

/** @param {string} reason */
function showNothing(reason) {
  find("#bars").replaceChildren();
  setText(find("#top-empty"), reason);
}

/** @param {Page & {table: Table, by: Field}} answer */
function showBars({ table, by, rows, gaps }) {
  if (table.windowed) showWindow(rows.at(0));
  if (rows.length === 0) {
    showNothing(table.windowed && chosen("window") ? "This window has no rows." : "No rows yet.");
    return;
  }
  setText(find("#top-empty"), gaps?.length ? "Incomplete: this table was left out of some batches." : "");
  // A double is good enough for the length of a bar, but not for its label.
  const sizes = rows.map((row) => Number(row[by.name])).map((size) => (Number.isFinite(size) ? size : 0));
  const longest = Math.max(...sizes.map(Math.abs)) || 1;
  const label = numbersOf(by, rows);
  const create = () => make("li", "", make("span", "rank note"), make("span", "key"), make("span", "bar"), make("span", "value"));
  fill(find("#bars"), rows, create, (item, row, i) => {
    const [key, bar] = [find(".key", item), find(".bar", item)];
    const parts = table.keys.map((field) => valueText(row[field.name]));
    key.title = parts.map((part) => part.text).join(" · ") || "all rows";
    key.classList.toggle(
      "absent",
      parts.every((part) => part.absent),
    );
    bar.classList.toggle("negative", sizes[i] < 0);
    bar.style.setProperty("--share", String(Math.abs(sizes[i]) / longest));
    setText(key, key.title);
    setText(find(".rank", item), String(i + 1));
    setText(find(".value", item), label(row));
  });
}

/** @param {Row | undefined} row */
function showWindow(row) {
  shown.start = Date.parse(row ? String(row.window_start) : chosen("window"));
  if (row) shown.length = Date.parse(String(row.window_end)) - shown.start;
  const known = shown.length > 0 && !Number.isNaN(shown.start);
  const end = shown.start + shown.length;
  const endText = () =>
    new Date(end).getDate() === new Date(shown.start).getDate() && shown.length < 864e5 ? clock(end) : moment(end);
  setText(find("#top-window"), known ? `${moment(shown.start)} – ${endText()}` : "");
  earlier.disabled = !known;
  later.disabled = !known || !chosen("window");
  latest.disabled = !chosen("window");
}
