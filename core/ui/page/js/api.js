// Requests to the job.

/** @import { Job, Letter, Page, Snapshot, Table, Topology } from "./types.js" */

/** Figures come from memory, so a server that takes this long has gone. */
const FIGURES_TIMEOUT_MS = 5_000;
const READ_TIMEOUT_MS = 60_000;

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/**
 * @param {string} path
 * @param {Record<string, string>} query
 * @param {number} timeout
 */
async function get(path, query, timeout) {
  // The page's own address may have a password in it, which fetch refuses.
  const url = new URL(`api/${path}`, location.origin + location.pathname);
  url.search = new URLSearchParams(query).toString();
  const response = await fetch(url, { cache: "no-store", signal: AbortSignal.timeout(timeout) }).catch((cause) => {
    throw new Error("the job does not answer", { cause });
  });
  if (!response.ok) {
    const body = await response.json().catch(() => null); // A proxy's error is not JSON.
    throw new Error(body?.error ?? `the server answered with status ${response.status}`);
  }
  return response.text();
}

/** @param {string} path */
async function figures(path) {
  return JSON.parse(await get(path, {}, FIGURES_TIMEOUT_MS));
}

/**
 * Keeps numbers as text, because a double cannot hold a 64-bit integer or a decimal.
 * @param {string} path
 * @param {Record<string, string>} query
 */
async function exact(path, query) {
  const text = await get(path, query, READ_TIMEOUT_MS);
  return JSON.parse(text.replace(STRING_OR_NUMBER, (token) => (token.startsWith('"') ? token : `"${token}"`)));
}

/** @returns {Promise<Snapshot>} */
export async function getSnapshot() {
  /** @type {Topology} */
  const topology = await figures("topology");
  if (!topology.extended) return { topology, job: null, tables: [] };
  /** @type {[Job, {tables: Table[]}]} */
  const [job, { tables }] = await Promise.all([figures("job"), figures("tables")]);
  return { topology, job, tables };
}

/**
 * @param {string} table
 * @param {Record<string, string>} query
 * @returns {Promise<Page>}
 */
export function getRows(table, query) {
  return exact(`tables/${encodeURIComponent(table)}`, query);
}

/**
 * @param {number} limit
 * @returns {Promise<{total: string, letters: Letter[]}>}
 */
export function getLetters(limit) {
  return exact("dead-letters", { limit: String(limit) });
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
