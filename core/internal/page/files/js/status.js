// A job's state, in the masthead and the alerts.

/** @import { Tone } from "./dom.js" */
/** @import { Alert } from "./masthead.js" */
/** @import { Job, Snapshot } from "./types.js" */

import { hasTotals } from "./api.js";
import { find, setText } from "./dom.js";
import { bytes, count, moment, span } from "./format.js";
import { showState } from "./masthead.js";
import { mountedAs } from "./mount.js";
import { linkTo } from "./place.js";

/** @type {Record<string, {label: string, tone?: Tone, title?: string, text?: string}>} */
const STATES = {
  running: { label: "Running", tone: "good" },
  waiting: {
    label: "Waiting",
    tone: "warn",
    title: "Waiting for workers.",
    text: "Nothing runs until they have all come, and can reach etcd.",
  },
  idle: {
    label: "Idle",
    title: "No tasks are running.",
    text: "The job is waiting for workers. These figures are of its last epoch.",
  },
  restoring: { label: "Restoring", tone: "warn", title: "Restoring state.", text: "Its size is not known yet." },
  retrying: { label: "Retrying", tone: "warn", title: "A batch failed, and is being tried again." },
  stalled: { label: "Stalled", tone: "warn", title: "The job is making no progress." },
  finished: { label: "Finished", title: "The job has finished.", text: "These figures are final." },
  stopped: { label: "Stopped", title: "The job has been stopped.", text: "These figures are its last." },
  failed: { label: "Failed", tone: "bad", title: "The job has failed." },
};

/** @param {Snapshot} snapshot */
export function showStatus({ topology, job }) {
  const { state, error } = job ?? topology;
  // A cluster's workers may be of a later release than its pages.
  const { label, tone, title, text } = STATES[state] ?? { label: state };
  /** @type {Alert[]} */
  const alerts = title ? [{ tone, title, text: error || text || "", ...(job && restored(job)) }] : [];
  for (const sink of job?.sinks ?? []) {
    if (sink.error) alerts.push({ tone: "bad", title: `Sink ${sink.name} is failing.`, text: sink.error });
  }
  setText(find("#name"), mountedAs || topology.name || job?.name || "Gale");
  document.body.toggleAttribute("data-extended", topology.extended);
  const progress = [
    job?.watermark && `watermark ${moment(job.watermark)}`,
    job && hasTotals(job) && `batch ${count(job.txid)}`,
    topology.state !== "waiting" && `${topology.state === "running" ? "up" : "ran"} ${span(topology.uptime_seconds)}`,
  ];
  setText(find("#progress"), progress.filter(Boolean).join(" · "));
  showState(label, tone, alerts);
}

/** @param {Job} job */
function restored({ state, restore, error }) {
  if (state !== "restoring" || !restore?.total) return {};
  const share = Math.min(1, restore.done / restore.total);
  // Rounded down, so that 100% means done.
  const done = `${bytes(restore.done)} of ${bytes(restore.total)} (${Math.floor(share * 100)}%)`;
  return { share, text: error ? `${done}: ${error}` : done };
}

/** Links to the cluster's page and the workers' logs, which are there even if no worker answers. */
export function showLinks() {
  if (!mountedAs) return;
  setText(find("#name"), mountedAs);
  document.body.toggleAttribute("data-mounted", true);
  find("#back").setAttribute("href", linkTo("../../"));
  find("#to-logs").setAttribute("href", linkTo("../../", { view: "logs", topology: mountedAs }));
}
