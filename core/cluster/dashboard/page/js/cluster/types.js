// The server's answers.

/** @typedef {{host: string, pid: number, address: string, leader: boolean, started: string}} Nimbus */

/**
 * @typedef {object} Supervisor
 * @property {string} id
 * @property {string} host
 * @property {number} pid
 * @property {string} platform
 * @property {number} slots
 * @property {number} used
 * @property {string[]} topologies
 * @property {string} started
 */

/**
 * @typedef {object} Worker
 * @property {string} slot
 * @property {string} host
 * @property {number} pid
 * @property {string} [supervisor]
 * @property {boolean} leader
 * @property {string} state
 * @property {string} [detail]
 * @property {number} cores
 * @property {number} restarts
 * @property {number} uptime_seconds
 */

/**
 * @typedef {object} Topology
 * @property {string} name
 * @property {string} status
 * @property {string} detail
 * @property {Worker[]} workers
 * @property {number} wanted_workers Zero takes all that come.
 * @property {number} epoch
 * @property {number} restarts
 * @property {number} uptime_seconds
 * @property {boolean} managed whether Nimbus runs it
 */

/** @typedef {{time: string, nimbuses: Nimbus[], supervisors: Supervisor[], topologies: Topology[]}} Cluster */
/** @typedef {{text: string, cut: boolean, error: string}} Log */

export {};
