// The masthead, and the alerts below it.

/** @import { Tone } from "./dom.js" */
/** @import { Snapshot } from "./types.js" */

import { fill, find, make, setText, setTone } from "./dom.js";
import { count, moment, span } from "./format.js";

/** @typedef {{tone?: Tone, title: string, text: string}} Alert */

/** @type {Record<string, {label: string, tone?: Tone, title?: string, text?: string}>} */
const STATES = {
  running: { label: "Running", tone: "good" },
  retrying: { label: "Retrying", tone: "warn", title: "A batch failed, and is being tried again." },
  stalled: { label: "Stalled", tone: "warn", title: "The job is making no progress." },
  finished: { label: "Finished", title: "The job has finished.", text: "These figures are final." },
  stopped: { label: "Stopped", title: "The job has been stopped.", text: "These figures are its last." },
  failed: { label: "Failed", tone: "bad", title: "The job has failed." },
  disconnected: { label: "Disconnected", tone: "bad" },
};

/** @param {Snapshot} snapshot */
export function showStatus({ topology, job }) {
  const { state, error } = job ?? topology;
  const { tone, title, text } = STATES[state];
  /** @type {Alert[]} */
  const alerts = title ? [{ tone, title, text: error || text || "" }] : [];
  for (const sink of job?.sinks ?? []) {
    if (sink.error) alerts.push({ tone: "bad", title: `Sink ${sink.name} is failing.`, text: sink.error });
  }
  setText(find("#name"), topology.name);
  document.body.toggleAttribute("data-extended", topology.extended);
  const progress = [
    job?.watermark && `watermark ${moment(job.watermark)}`,
    job && `batch ${count(job.txid)}`,
    `${topology.state === "running" ? "up" : "ran"} ${span(topology.uptime_seconds)}`,
  ];
  setText(find("#progress"), progress.filter(Boolean).join(" · "));
  show(state, alerts);
}

/**
 * @param {string} cause
 * @param {number} lastHeard zero if the job has never answered
 */
export function showDisconnected(cause, lastHeard) {
  const age = lastHeard ? `These figures are from ${moment(lastHeard)}. ` : "";
  show("disconnected", [{ tone: "bad", title: `Disconnected: ${cause}.`, text: `${age}The page keeps trying.` }]);
}

/**
 * @param {string} state
 * @param {Alert[]} alerts
 */
function show(state, alerts) {
  const { label, tone } = STATES[state];
  document.body.dataset.state = state;
  document.title = `${find("#name").textContent} · ${label}`;
  setText(find("#state"), label);
  setTone(find("#state"), tone);
  const create = () => make("p", "", make("strong"), make("span"));
  fill(find("#alerts"), alerts, create, (p, alert) => {
    setTone(p, alert.tone);
    setText(find("strong", p), alert.title);
    setText(find("span", p), alert.text);
  });
}
