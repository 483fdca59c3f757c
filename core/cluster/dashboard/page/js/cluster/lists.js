// The topologies, their workers, and the daemons.

/** @import { Cell, Column } from "../grid.js" */
/** @import { Cluster, Nimbus, Supervisor, Topology, Worker } from "./types.js" */

import { find } from "../dom.js";
import { UNKNOWN, count, span } from "../format.js";
import { showGrid } from "../grid.js";
import { linkTo } from "../place.js";
import { TONES, freeSlots, missingWorkers } from "./summary.js";

/** @type {(name: string) => Cell} */
const toTopology = (name) => ({ text: name, href: linkTo(`topologies/${encodeURIComponent(name)}/`) });

/** @type {(choices: Record<string, string>) => Cell} */
const toLogs = (choices) => ({ text: "Logs", href: linkTo("", { view: "logs", ...choices }) });

/** @type {(word: string) => Cell} */
const state = (word) => ({ text: word, tone: TONES[word] });

/** @type {(n: number) => Cell} */
const restarts = (n) => ({ text: count(n), tone: n > 0 ? "warn" : undefined });

/** @type {(t: Topology) => Cell} */
const workersOf = (t) =>
  missingWorkers(t)
    ? { text: `${count(t.workers.length)} of ${count(t.wanted_workers)}`, tone: "warn" }
    : count(t.workers.length);

/** @type {Column<Topology>[]} Only supervisors count restarts and keep logs. */
const TOPOLOGY_COLUMNS = [
  ["Topology", "name", (t) => toTopology(t.name)],
  ["Status", "word", (t) => state(t.status)],
  ["Workers", "number", workersOf],
  ["Restarts", "number", (t) => (t.managed ? restarts(t.restarts) : UNKNOWN)],
  ["Uptime", "number", (t) => (t.workers.length ? span(t.uptime_seconds) : UNKNOWN)],
  ["Epoch", "number", (t) => (t.epoch ? String(t.epoch) : UNKNOWN)],
  ["Cause or progress", "text", (t) => t.detail || UNKNOWN],
  ["", "number", (t) => (t.managed ? toLogs({ topology: t.name }) : "")],
];

/** @type {Column<Worker & {topology: string}>[]} */
const WORKER_COLUMNS = [
  ["Topology", "name", (w) => toTopology(w.topology)],
  ["Slot", "word", (w) => (w.leader ? `${w.slot} (leader)` : w.slot)],
  ["State", "word", (w) => state(w.state)],
  ["Host", "word", (w) => w.host],
  ["Process", "number", (w) => String(w.pid)],
  ["Cores", "number", (w) => count(w.cores)],
  ["Restarts", "number", (w) => (w.supervisor ? restarts(w.restarts) : UNKNOWN)],
  ["Uptime", "number", (w) => span(w.uptime_seconds)],
  ["Cause or progress", "text", (w) => w.detail || UNKNOWN],
  ["", "number", (w) => (w.supervisor ? toLogs({ topology: w.topology, worker: w.slot }) : "")],
];

/** @param {Cluster} cluster */
export function showTopologies({ topologies }) {
  showGrid(find("#topology-grid"), TOPOLOGY_COLUMNS, topologies, "No topologies. Start one with gale submit.");
}

/** @param {Cluster} cluster */
export function showWorkers({ topologies }) {
  const workers = topologies.flatMap((t) => t.workers.map((w) => ({ ...w, topology: t.name })));
  showGrid(find("#worker-grid"), WORKER_COLUMNS, workers, "No workers are running.");
}

/** @param {Cluster} cluster */
export function showDaemons({ time, nimbuses, supervisors }) {
  /** @type {Column<Nimbus | Supervisor>[]} */
  const process = [
    ["Host", "word", (d) => d.host],
    ["Process", "number", (d) => String(d.pid)],
    ["Uptime", "number", (d) => span(Math.max(0, Date.parse(time) - Date.parse(d.started)) / 1000)],
  ];
  /** @type {Column<Supervisor>[]} */
  const supervisorColumns = [
    ["Supervisor", "name", (s) => s.id],
    ["Used slots", "number", (s) => count(s.used)],
    ["Free slots", "number", (s) => count(freeSlots(s))],
    ["Topologies", "text", (s) => s.topologies.join(", ") || UNKNOWN],
    ["Platform", "word", (s) => s.platform],
    ...process,
  ];
  /** @type {Column<Nimbus>[]} */
  const nimbusColumns = [
    ["Nimbus", "name", (n) => n.address],
    ["Role", "word", (n) => (n.leader ? { text: "leader", tone: "good" } : "standby")],
    ...process,
  ];
  showGrid(find("#supervisor-grid"), supervisorColumns, supervisors, "No supervisors. Start one with gale supervisor.");
  showGrid(find("#nimbus-grid"), nimbusColumns, nimbuses, "No Nimbus is registered.");
}
