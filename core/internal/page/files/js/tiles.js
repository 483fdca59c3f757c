// A job's six main figures.

/** @import { Tile } from "./cards.js" */
/** @import { Pulse } from "./pulse.js" */
/** @import { Component, Job, Sample, Snapshot, Topology } from "./types.js" */

import { hasTotals, isPaused } from "./api.js";
import { showCards } from "./cards.js";
import { UNKNOWN, brief, bytes, count, duration, plural } from "./format.js";
import { lagByUnit, lagText } from "./lag.js";

const SMOOTHED_SAMPLES = 5;

/** The tiles that a trident job still knows between two epochs. */
const TOTALS = ["Records", "Dead letters"];

/**
 * @param {Snapshot} snapshot
 * @param {Pulse} pulse
 */
export function showTiles({ topology, job }, pulse) {
  const tiles = job ? jobTiles(job, topology, pulse) : coreTiles(topology, pulse);
  const paused = isPaused((job ?? topology).state);
  /** @param {Tile} tile */
  const known = ({ label }) => !paused || (job && hasTotals(job) && TOTALS.includes(label));
  showCards(tiles.map((tile) => (known(tile) ? tile : { label: tile.label, value: UNKNOWN, note: "nothing is running" })));
}

/**
 * @param {Sample[]} history
 * @param {Pulse} pulse
 * @param {string} noun
 * @returns {Tile}
 */
function throughput(history, pulse, noun) {
  if (pulse.ended) return { label: "Throughput", value: UNKNOWN, note: "the tasks have ended" };
  const rates = history.slice(-SMOOTHED_SAMPLES).map((sample) => sample.records_per_second);
  const value = rates.length ? brief(rates.reduce((a, b) => a + b) / rates.length) : UNKNOWN;
  return { label: "Throughput", value, note: `${noun} a second` };
}

/**
 * @param {Job} job
 * @returns {Tile}
 */
function records(job) {
  const value = brief(job.records);
  const lacking = [...(job.lacking ?? [])].sort((a, b) => b.records - a.records);
  if (lacking.length) {
    return { label: "Records", value, note: lacking.map((l) => `${brief(l.records)} without ${l.field}`).join(" · ") };
  }
  return { label: "Records", value, note: value === count(job.records) ? "since the job began" : count(job.records) };
}

/**
 * @param {Job} job
 * @param {Topology} topology
 * @param {Pulse} pulse
 * @returns {Tile[]}
 */
function jobTiles(job, topology, pulse) {
  const [first, ...others] = lagByUnit(job.streams);
  const also = others.map(({ lag, unit }) => `, and ${lagText(lag, unit)} ${unit === "bytes" ? "" : unit}`).join("");
  const memory = topology.workers.reduce((sum, worker) => sum + worker.memory_bytes, 0);
  return [
    throughput(job.history, pulse, "records"),
    first
      ? { label: "Lag", value: lagText(first.lag, first.unit), note: `${first.unit === "bytes" ? "" : first.unit} unread${also}` }
      : { label: "Lag", value: UNKNOWN, note: "not known" },
    { label: "Latency", value: duration(job.latency_seconds), note: `commit ${duration(job.commit_seconds)}` },
    records(job),
    {
      label: "Dead letters",
      value: brief(job.dead_letters),
      note: `${count(job.late)} late · ${count(job.retries)} ${job.retries === 1 ? "retry" : "retries"}`,
      tone: job.dead_letters > 0 ? "warn" : undefined,
    },
    { label: "State", value: bytes(job.state_bytes), note: memory ? `${bytes(memory)} of memory` : "" },
  ];
}

/**
 * @param {Topology} topology
 * @param {Pulse} pulse
 * @returns {Tile[]}
 */
function coreTiles({ components }, pulse) {
  const spouts = components.filter((c) => c.kind === "spout");
  /** @type {(of: Component[], figure: (c: Component) => number) => number} */
  const sum = (of, figure) => of.reduce((total, c) => total + figure(c), 0);
  const [acked, failed, errors] = [sum(spouts, (c) => c.acked), sum(spouts, (c) => c.failed), sum(components, (c) => c.errors)];
  return [
    throughput(pulse.history, pulse, "tuples"),
    {
      label: "Latency",
      value: duration(sum(spouts, (c) => c.complete_seconds * c.acked) / (acked || 1)),
      note: "from emit to ack",
    },
    { label: "Emitted", value: brief(sum(spouts, (c) => c.emitted)), note: `by ${plural(spouts.length, "spout")}` },
    { label: "Acked", value: brief(acked), note: "tuple trees" },
    { label: "Failed", value: brief(failed), note: "tuple trees", tone: failed > 0 ? "warn" : undefined },
    {
      label: "Errors",
      value: brief(errors),
      note: plural(
        sum(components, (c) => c.restarts),
        "restart",
      ),
      tone: errors > 0 ? "warn" : undefined,
    },
  ];
}
