// The cluster at a glance: what needs attention, and six totals.

/** @import { Tone } from "../dom.js" */
/** @import { Alert } from "../masthead.js" */
/** @import { Cluster, Supervisor, Topology } from "./types.js" */

import { showCards } from "../cards.js";
import { count, plural } from "../format.js";
import { showState } from "../masthead.js";

/** @type {Record<string, Tone>} Of topologies and of workers. */
export const TONES = {
  active: "good",
  running: "good",
  starting: "warn",
  waiting: "warn",
  rebalancing: "warn",
  restoring: "warn",
  retrying: "warn",
  stalled: "warn",
  failed: "bad",
};

/** The states that may not pass by themselves. */
const TROUBLES = ["failed", "stalled", "retrying"];

/** More would push the page's own content off a phone's screen. */
const NAMED_TROUBLES = 3;

/** @param {Supervisor} supervisor */
export const freeSlots = ({ slots, used }) => Math.max(0, slots - used);

/** @type {<T>(items: T[], figure: (item: T) => number) => number} */
const sum = (items, figure) => items.reduce((total, item) => total + figure(item), 0);

/** @param {Cluster} cluster */
export function showHealth({ nimbuses, topologies }) {
  const troubled = TROUBLES.flatMap((status) => topologies.filter((t) => t.status === status));
  /** @type {Alert[]} */
  const alerts = troubled.slice(0, NAMED_TROUBLES).map(({ name, status, detail }) => ({
    tone: TONES[status],
    title: `${name} ${status === "failed" ? "has" : "is"} ${status}.`,
    text: detail,
  }));
  if (troubled.length > NAMED_TROUBLES) {
    alerts.push({ tone: "warn", title: `And ${count(troubled.length - NAMED_TROUBLES)} more.`, text: "See the overview." });
  }
  if (!nimbuses.some((nimbus) => nimbus.leader)) {
    alerts.unshift({ tone: "bad", title: "No Nimbus leads.", text: "Workers go on, but nothing can be submitted or moved." });
  }
  showState(alerts.length ? "Degraded" : "Healthy", alerts.length ? alerts[0].tone : "good", alerts);
}

/** @param {Cluster} cluster */
export function showTotals({ nimbuses, supervisors, topologies }) {
  const live = topologies.filter((t) => t.status !== "killed");
  const workers = topologies.flatMap((t) => t.workers);
  const missing = sum(live, missingWorkers);
  const restarts = sum(live, (t) => t.restarts);
  const standbys = nimbuses.filter((nimbus) => !nimbus.leader).length;
  /** @param {{host: string}[]} processes */
  const hosts = (processes) => `on ${plural(new Set(processes.map((p) => p.host)).size, "host")}`;
  showCards([
    { label: "Topologies", value: count(live.length), note: `${count(live.filter((t) => t.status === "active").length)} active` },
    {
      label: "Workers",
      value: count(workers.length),
      note: missing ? `${count(missing)} more wanted` : hosts(workers),
      tone: missing ? "warn" : undefined,
    },
    { label: "Restarts", value: count(restarts), note: "of workers", tone: restarts ? "warn" : undefined },
    { label: "Free slots", value: count(sum(supervisors, freeSlots)), note: `of ${count(sum(supervisors, (s) => s.slots))}` },
    { label: "Supervisors", value: count(supervisors.length), note: hosts(supervisors) },
    { label: "Nimbuses", value: count(nimbuses.length), note: standbys ? `${count(standbys)} on standby` : "no standby" },
  ]);
}

/** @param {Topology} topology */
export function missingWorkers({ status, workers, wanted_workers: wanted }) {
  return status === "killed" || status === "finished" ? 0 : Math.max(0, wanted - workers.length);
}
