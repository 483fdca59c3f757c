// The masthead, the alerts below it, and the choice of a view.

/** @import { Tone } from "./dom.js" */

import { fill, find, make, setText, setTone } from "./dom.js";
import { moment } from "./format.js";
import { choose, chosen } from "./place.js";

/** @typedef {{tone?: Tone, title: string, text: string, share?: number}} Alert A share is drawn as a bar. */

/** @type {HTMLElement[]} */
const tabs = Array.from(document.querySelectorAll("[data-view]"));

for (const tab of tabs) tab.addEventListener("click", () => choose({ view: tab === tabs[0] ? "" : (tab.dataset.view ?? "") }));

/**
 * Shows the chosen view, or else the first, and returns its name.
 * @param {string[]} views those that there are to choose from
 */
export function showView(views) {
  const view = views.find((name) => name === chosen("view")) ?? views[0];
  for (const tab of tabs) {
    find(`#${tab.dataset.view}`).hidden = tab.dataset.view !== view;
    tab.setAttribute("aria-current", String(tab.dataset.view === view));
  }
  return view;
}

/**
 * @param {string} cause
 * @param {number} lastHeard zero if the server has never answered
 */
export function showDisconnected(cause, lastHeard) {
  const age = lastHeard ? `These figures are from ${moment(lastHeard)}. ` : "";
  showState("Disconnected", "bad", [{ tone: "bad", title: `Disconnected: ${cause}.`, text: `${age}The page keeps trying.` }]);
}

/**
 * @param {string} label
 * @param {Tone} tone
 * @param {Alert[]} alerts
 */
export function showState(label, tone, alerts) {
  document.body.dataset.state = label.toLowerCase();
  document.title = `${find("#name").textContent} · ${label}`;
  setText(find("#state"), label);
  setTone(find("#state"), tone);
  const create = () => make("p", "", make("strong"), make("span"), make("progress"));
  fill(find("#alerts"), alerts, create, (p, alert) => {
    setTone(p, alert.tone);
    setText(find("strong", p), alert.title);
    setText(find("span", p), alert.text);
    /** @type {HTMLProgressElement} */
    const bar = find("progress", p);
    bar.hidden = alert.share === undefined;
    bar.value = alert.share ?? 0;
    bar.ariaLabel = alert.title;
  });
}
