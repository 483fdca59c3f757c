// The view and its choices are in the URL's fragment, so a link or a reload shows the same.

const current = () => new URLSearchParams(location.hash.slice(1));

/** @param {string} name */
export function chosen(name) {
  return current().get(name) ?? "";
}

/** @param {Record<string, string>} choices An empty one goes back to its default. */
export function choose(choices) {
  const next = current();
  for (const [name, value] of Object.entries(choices)) {
    if (value) next.set(name, value);
    else next.delete(name);
  }
  location.hash = next.toString();
}

/**
 * Returns a link to another of the dashboard's pages, which keeps the theme.
 * @param {string} path
 * @param {Record<string, string>} choices
 */
export function linkTo(path, choices = {}) {
  const fragment = new URLSearchParams({ ...choices, ...(chosen("theme") && { theme: chosen("theme") }) }).toString();
  return fragment ? `${path}#${fragment}` : path;
}
