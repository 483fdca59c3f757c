// Throughput and lag over time.

/** @import { Pulse } from "./pulse.js" */
/** @import { Snapshot } from "./types.js" */

import { Chart } from "./chart.js";
import { find } from "./dom.js";
import { bytes, compact } from "./format.js";
import { lagByUnit } from "./lag.js";

const throughput = new Chart(find("#throughput"));
const lag = new Chart(find("#lag"));

/**
 * @param {Snapshot} snapshot
 * @param {Pulse} pulse
 */
export function showHistory({ job }, pulse) {
  const history = job?.history ?? pulse.history;
  const tooFew = pulse.ended ? "The tasks ended before there were samples to draw." : "Waiting for the first samples.";
  throughput.show({
    points: history.map(({ time, records_per_second: value }) => ({ time, value })),
    unit: job ? "records a second" : "tuples a second, from the spouts",
    format: compact,
    empty: tooFew,
  });
  if (!job) return;
  const units = lagByUnit(job.streams).map(({ unit }) => unit);
  const addsUp = units.length === 1 && job.streams.every((stream) => stream.lag !== null);
  lag.show({
    points: history.map(({ time, lag: value }) => ({ time, value })),
    unit: units.length ? `unread ${units.join(" and ")}` : "",
    format: units.join() === "bytes" ? bytes : compact,
    empty: addsUp
      ? tooFew
      : units.length
        ? "The streams have no lag in common: see Components."
        : "No stream has reported its lag.",
  });
}
