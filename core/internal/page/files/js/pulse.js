// Turns a topology's totals into what it has been doing lately.

/** @import { Component, Sample, Topology } from "./types.js" */

const RECENT_SECONDS = 10;
const HISTORY_MS = 600_000;

/** Below this capacity a bolt is idle, and not slow. */
const IDLE = 0.0005;

/** The mark moves only to a bolt that is busier by this factor, so that it does not flicker between equals. */
const CLEAR_LEAD = 1.1;

/** From this capacity on, a bolt has little left to give. */
export const SATURATED = 0.8;

/** @param {Topology} topology */
const spoutTuples = (topology) => topology.components.reduce((sum, c) => sum + (c.kind === "spout" ? c.emitted : 0), 0);

/** @param {Topology} topology */
const identity = (topology) =>
  JSON.stringify([topology.workers.map((w) => [w.host, w.pid]), topology.components.map((c) => [c.id, c.executors.length])]);

/**
 * Tells whether the totals have started again. Uptime alone does not: an epoch may outlast the one before between two polls.
 * @param {Topology} last
 * @param {Topology} next
 */
const restarted = (last, next) =>
  next.uptime_seconds < last.uptime_seconds ||
  identity(last) !== identity(next) ||
  next.components.some((c, i) => c.emitted < last.components[i].emitted || c.executed < last.components[i].executed);

export class Pulse {
  /** @type {Topology[]} The recent answers, oldest first. */
  #recent = [];

  /** @type {Sample[]} The spouts' tuples a second, since the page was opened. */
  history = [];

  /** The id of the bolt with the highest capacity, or "" if none is working. */
  slowest = "";

  /** @param {Topology} topology */
  add(topology) {
    const last = this.#recent.at(-1);
    const seconds = topology.uptime_seconds - (last?.uptime_seconds ?? 0);
    // After a restart there is nothing to compare with, and after a gap nothing recent.
    if (!last || last.state !== "running" || seconds > RECENT_SECONDS || restarted(last, topology)) {
      this.#recent = [];
    } else if (seconds > 0) {
      const time = Date.now();
      this.history = this.history.filter((sample) => sample.time > time - HISTORY_MS);
      this.history.push({ time, records_per_second: (spoutTuples(topology) - spoutTuples(last)) / seconds, lag: null });
    }
    const now = topology.uptime_seconds;
    this.#recent = this.#recent.filter((t) => t.uptime_seconds < now && t.uptime_seconds >= now - RECENT_SECONDS);
    this.#recent.push(topology);
    this.#markSlowest(topology.components);
  }

  /** A job that has ended has no recent past, so its figures are of the whole run. */
  get ended() {
    return ["idle", "finished", "failed"].includes(this.#recent.at(-1)?.state ?? "");
  }

  /** Says what the rates and capacities cover. */
  get period() {
    return this.ended ? "the whole run" : `the last ${RECENT_SECONDS} seconds`;
  }

  /**
   * Returns how fast one of a component's totals grows, or null if that is not known yet.
   * @param {number} index
   * @param {(component: Component) => number} total
   */
  rate(index, total) {
    const [first, last] = [this.#recent[0], this.#recent[this.#recent.length - 1]];
    if (this.ended) return total(last.components[index]) / (last.uptime_seconds || 1);
    if (first === last) return null;
    const growth = total(last.components[index]) - total(first.components[index]);
    return Math.max(0, growth) / (last.uptime_seconds - first.uptime_seconds);
  }

  /**
   * Returns the share of the time that an executor works: by default, the component's busiest.
   * @param {number} index
   * @param {number} [executor]
   * @returns {number | null} null for a spout, too
   */
  capacity(index, executor) {
    const { kind, executors } = this.#recent[0].components[index];
    if (kind === "spout" || this.rate(index, () => 0) === null) return null;
    const shares = (executor === undefined ? [...executors.keys()] : [executor]).map(
      (e) => this.rate(index, (c) => c.executors[e].busy_seconds) ?? 0,
    );
    return Math.min(1, Math.max(...shares));
  }

  /** @param {Component[]} components */
  #markSlowest(components) {
    const capacities = components.map((_, i) => this.capacity(i) ?? 0);
    const highest = Math.max(...capacities);
    const marked = capacities[components.findIndex((c) => c.id === this.slowest)] ?? 0;
    if (highest < IDLE) this.slowest = "";
    else if (highest > marked * CLEAR_LEAD) this.slowest = components[capacities.indexOf(highest)].id;
  }
}
