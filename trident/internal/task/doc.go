// Package task is what all of the engine's bolts share: it gathers tuples into batches,
// runs the operators that are chained into a bolt, and accounts for the memory of both.
//
// A tuple between two bolts is a [Part] of a batch, or an [End]. An End says how many
// parts were sent, so a task knows when it has the whole batch. It then hands the
// batch, as a [Work], to its [Handler]. Tasks answer the coordinator out of band, so
// control never waits behind data.
//
// Operators that need no shuffle run in the task of the one before them, as Flink's
// chained operators do. They are [Consumer]s, and [Rows] is what passes between them.
//
// A DRPC call is a batch too, in a topology that has no coordinator.
package task
