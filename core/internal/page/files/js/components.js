// The figures of each component, stream, sink, worker and executor.

/** @import { Cell, Column } from "./grid.js" */
/** @import { Pulse } from "./pulse.js" */
/** @import { Component, Executor, Figures, Job, Sink, Snapshot, Stream, Worker } from "./types.js" */

import { isPaused } from "./api.js";
import { find, setText } from "./dom.js";
import { NO_TASKS, UNKNOWN, bytes, count, duration, moment, percent } from "./format.js";
import { showGrid } from "./grid.js";
import { SATURATED } from "./pulse.js";

/** @type {(n: number) => Cell} */
const trouble = (n) => ({ text: count(n), tone: n > 0 ? "bad" : undefined });

/** @type {(share: number | null) => Cell} */
const capacity = (share) => ({ text: percent(share), tone: (share ?? 0) >= SATURATED ? "warn" : undefined });

/** @type {Column<Figures>[]} */
const FLOW = [
  ["Emitted", "number", (f) => count(f.emitted)],
  ["Transferred", "number", (f) => count(f.transferred)],
  ["Executed", "number", (f) => count(f.executed)],
  ["Execute latency", "number", (f) => duration(f.execute_seconds)],
];

/** @type {Column<Figures>[]} */
const TRACKING = [
  ["Acked", "number", (f) => count(f.acked)],
  ["Failed", "number", (f) => trouble(f.failed)],
  ["Ack latency", "number", (f) => duration(f.complete_seconds || f.process_seconds)],
];

/**
 * @param {Snapshot} snapshot
 * @param {Pulse} pulse
 */
export function showComponents({ topology: { components, workers }, job }, pulse) {
  // A trident job tracks batches, not tuples.
  const figures = job ? FLOW : [...FLOW, ...TRACKING];
  const batches = job ? "; a tuple holds many rows" : "";
  setText(find("#components-note"), `tuples since the tasks started${batches}; capacity over ${pulse.period}`);
  /** @type {Column<Component>[]} */
  const componentColumns = [
    ["Component", "name", (c) => c.id],
    ["Kind", "word", (c) => c.kind],
    ["Capacity", "number", (_, i) => capacity(pulse.capacity(i))],
    ["Executors", "number", (c) => count(c.executors.length)],
    ["Tasks", "number", (c) => count(c.executors.flatMap((e) => e.tasks).length)],
    ...figures,
    ["Errors", "number", (c) => trouble(c.errors)],
    [
      "Last error",
      "text",
      ({ last_error: e }) => (e ? { text: `${moment(e.time)}, task ${e.task}, ${e.message}`, tone: "bad" } : UNKNOWN),
    ],
  ];
  showGrid(find("#component-grid"), componentColumns, components, NO_TASKS);

  const executors = components.flatMap(({ id, executors }, c) =>
    executors.map((e, i) => ({ ...e, id, share: pulse.capacity(c, i) })),
  );
  /** @type {Column<Executor & {id: string, share: number | null}>[]} */
  const executorColumns = [
    ["Component", "name", (e) => e.id],
    ["Tasks", "word", ({ tasks }) => (tasks.length > 1 ? `${tasks[0]}–${tasks.at(-1)}` : `${tasks[0]}`)],
    ["Worker", "word", (e) => (workers[e.worker] ? `${e.worker + 1} · ${workers[e.worker].host}` : UNKNOWN)],
    ["Capacity", "number", (e) => capacity(e.share)],
    ...figures,
    ["Errors", "number", (e) => trouble(e.errors)],
    ["Restarts", "number", (e) => trouble(e.restarts)],
  ];
  showGrid(find("#executor-grid"), executorColumns, executors, NO_TASKS);
  showWorkers(workers, executors);
  if (job) showEnds(job);
}

/**
 * @param {Worker[]} workers
 * @param {Executor[]} executors
 */
function showWorkers(workers, executors) {
  /** @param {number} worker */
  const on = (worker) => executors.filter((e) => e.worker === worker);
  /** @type {Column<Worker>[]} */
  const columns = [
    ["Worker", "name", (w, i) => (w.leader && workers.length > 1 ? `${i + 1} (leader)` : String(i + 1))],
    ["Host", "word", (w) => w.host],
    ["Process", "number", (w) => String(w.pid)],
    ["Cores", "number", (w) => count(w.cores)],
    ["Memory", "number", (w) => (w.memory_bytes ? bytes(w.memory_bytes) : UNKNOWN)],
    ["Executors", "number", (_, i) => count(on(i).length)],
    ["Tasks", "number", (_, i) => count(on(i).flatMap((e) => e.tasks).length)],
  ];
  showGrid(find("#worker-grid"), columns, workers, NO_TASKS);
}

/** @param {Job} job */
function showEnds({ state, streams, sinks }) {
  const paused = isPaused(state) ? NO_TASKS : "";
  /** @type {Column<Stream>[]} */
  const streamColumns = [
    ["Stream", "name", (s) => s.name],
    ["Input", "text", (s) => s.input],
    ["Lag", "number", (s) => (s.lag === null ? UNKNOWN : `${count(s.lag)} ${s.lag_unit}`)],
  ];
  /** @type {Column<Sink>[]} */
  const sinkColumns = [
    ["Sink", "name", (s) => s.name],
    ["Output", "text", (s) => s.output],
    ["Batches waiting", "number", (s) => count(s.batches)],
    ["Bytes waiting", "number", (s) => bytes(s.bytes)],
    ["Error", "text", (s) => (s.error ? { text: s.error, tone: "bad" } : UNKNOWN)],
  ];
  showGrid(find("#stream-grid"), streamColumns, streams, paused);
  showGrid(find("#sink-grid"), sinkColumns, sinks, paused || "This job has no sinks.");
}
