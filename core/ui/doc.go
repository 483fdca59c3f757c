// Package ui serves the dashboard of a running job: one page, embedded in the
// binary, that fetches nothing from any other address.
//
// For a core topology, [New] shows the graph, the throughput, and the figures of
// each component and executor. A trident job mounts the same handler beside its
// own routes, and the page then has rankings, tables, lag, sinks and dead letters
// too. [Follow] is for a job that is replaced in each epoch. [Access] decides who
// may reach any of them.
package ui
