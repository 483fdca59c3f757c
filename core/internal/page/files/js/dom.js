// Changes the page in place, so that a poll keeps the selection, the focus and the
// number of nodes as they were. Text only ever goes in as text.

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {T}
 */
export function find(selector, within = document) {
  const found = within.querySelector(selector);
  if (!found) throw new Error(`the page has no ${selector}`);
  return /** @type {T} */ (found);
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {Element[]} children
 */
export function make(tag, className = "", ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @typedef {"good" | "warn" | "bad" | undefined} Tone */

/**
 * @param {HTMLElement} element
 * @param {Tone} tone
 */
export function setTone(element, tone) {
  if (tone) element.dataset.tone = tone;
  else delete element.dataset.tone;
}

/**
 * Gives a parent one child for each item, and uses again those that it has.
 * @template T
 * @param {Element} parent
 * @param {T[]} items
 * @param {() => HTMLElement} create
 * @param {(child: HTMLElement, item: T, index: number) => void} update
 */
export function fill(parent, items, create, update) {
  while (parent.children.length > items.length) parent.lastElementChild?.remove();
  items.forEach((item, i) => {
    const child = parent.children[i] ?? parent.appendChild(create());
    update(/** @type {HTMLElement} */ (child), item, i);
  });
}

/**
 * @param {HTMLSelectElement} select
 * @param {string[]} choices
 * @param {string} chosen
 */
export function setChoices(select, choices, chosen) {
  // Touching a select closes its open menu in some browsers.
  if (choices.length !== select.length || choices.some((choice, i) => select.options[i].value !== choice)) {
    select.replaceChildren(...choices.map((choice) => new Option(choice, choice)));
  }
  if (select.value !== chosen) select.value = chosen;
}

/** Returns the size of one rem in pixels. */
export function rem() {
  return parseFloat(getComputedStyle(document.documentElement).fontSize);
}
