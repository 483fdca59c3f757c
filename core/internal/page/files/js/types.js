// The server's answers.

/**
 * @typedef {object} Figures
 * @property {number} emitted
 * @property {number} transferred
 * @property {number} executed
 * @property {number} acked
 * @property {number} failed
 * @property {number} execute_seconds
 * @property {number} process_seconds
 * @property {number} complete_seconds
 * @property {number} busy_seconds
 * @property {number} errors
 * @property {number} restarts
 * @property {{time: string, task: number, message: string} | null} last_error
 */

/** @typedef {Figures & {worker: number, tasks: number[]}} Executor */
/** @typedef {{source: string, stream: string, grouping: string}} Input */
/** @typedef {Figures & {id: string, kind: string, inputs: Input[], executors: Executor[]}} Component */
/** @typedef {{host: string, pid: number, cores: number, memory_bytes: number, leader: boolean}} Worker */

/**
 * @typedef {object} Topology
 * @property {string} name
 * @property {boolean} extended
 * @property {string} state
 * @property {string} error
 * @property {number} uptime_seconds
 * @property {Worker[]} workers
 * @property {Component[]} components Each comes after its sources.
 */

/** @typedef {{time: number, records_per_second: number, lag: number | null}} Sample */
/** @typedef {{name: string, input: string, lag: number | null, lag_unit: string}} Stream */
/** @typedef {{name: string, output: string, batches: number, bytes: number, error: string | null}} Sink */

/**
 * @typedef {object} Job
 * @property {string} name
 * @property {string} state
 * @property {string | null} error
 * @property {{done: number, total: number} | null} [restore] in bytes
 * @property {number} txid
 * @property {number} records
 * @property {number} skipped
 * @property {number} dead_letters
 * @property {number} late
 * @property {number} retries
 * @property {string | null} watermark
 * @property {number} state_bytes
 * @property {number} commit_seconds
 * @property {number} latency_seconds
 * @property {Stream[]} streams
 * @property {Sink[]} sinks
 * @property {{stream: string, field: string, records: number}[]} [lacking]
 * @property {Sample[]} history
 */

/** @typedef {{name: string, type: string}} Field */

/**
 * @typedef {object} Table
 * @property {string} name
 * @property {Field[]} keys
 * @property {Field[]} results
 * @property {boolean} windowed
 * @property {{of: string, n: number, by: string, descending: boolean, per?: string[]} | null} ranking
 */

// In these, every number is the text that the server wrote.

/** @typedef {string | boolean | null} Value */
/** @typedef {Record<string, Value>} Row */
/** @typedef {{txid: string, rows: Row[], cursor?: string | null, gaps?: unknown[]}} Page */

/**
 * @typedef {object} Letter
 * @property {string} txid
 * @property {string} stream
 * @property {string} partition
 * @property {string} offset
 * @property {string} step
 * @property {string} cause
 * @property {string | null} record
 * @property {string | null} row
 */

/**
 * One poll's answers. A core topology has no job and no tables. The tables are null while they cannot be read.
 * @typedef {{topology: Topology, job: Job | null, tables: Table[] | null}} Snapshot
 */

export {};
