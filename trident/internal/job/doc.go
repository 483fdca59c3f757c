// Package job runs a compiled plan, and has the tools for the state that it leaves.
//
// A [Job] lives on a host, which is this process alone (local.go) or a cluster (cluster*.go). The host gives it
// runs. A run is the job's tasks on one store in one epoch: it reconciles the catalog with the last commit,
// opens the sinks, lowers the plan and starts the topology. In a single process there is one run, and on a
// cluster one for each epoch. What outlasts a run belongs to the Job: its totals, its tables' read handles
// and its DRPC functions.
//
// Every read goes through a [Snapshot] or a [Table], which ask the host and so work alike on both.
// [Stored] opens a folder without a plan, and goes by the catalog alone.
package job
