// Requests to the server that the page came from.

/** Figures come from memory, so a server that takes this long has gone. */
const FIGURES_TIMEOUT_MS = 5_000;
const READ_TIMEOUT_MS = 60_000;

/** The server is there, and says to try again. */
export class Unavailable extends Error {}

/**
 * @param {string} path
 * @param {Record<string, string>} query
 */
export async function get(path, query, timeout = READ_TIMEOUT_MS) {
  // The page's own address may have a password in it, which fetch refuses.
  const url = new URL(`api/${path}`, location.origin + location.pathname);
  url.search = new URLSearchParams(query).toString();
  const response = await fetch(url, { cache: "no-store", signal: AbortSignal.timeout(timeout) }).catch((cause) => {
    throw new Error("the server does not answer", { cause });
  });
  if (!response.ok) {
    const body = await response.json().catch(() => null); // A proxy's error is not JSON.
    const Kind = response.status === 503 ? Unavailable : Error;
    throw new Kind(body?.error ?? `the server answered with status ${response.status}`);
  }
  return response.text();
}

/** @param {string} path */
export async function figures(path) {
  return JSON.parse(await get(path, {}, FIGURES_TIMEOUT_MS));
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * Each poll waits for the one before, so a slow server never has a queue of them.
 * @param {() => Promise<void>} poll
 * @param {number} pause in milliseconds
 */
export function keepPolling(poll, pause) {
  void (document.hidden ? Promise.resolve() : poll()).finally(() => setTimeout(() => keepPolling(poll, pause), pause));
}
