// Package stage has the core bolts that a trident pipeline compiles to.
//
// A record's way: a [Source] bolt reads runs of raw records and deals them out
// to [Decode] tasks. Each of those decodes and runs the fused [Operator] tree,
// which ends in a [Shuffle] to an aggregate or an [Exchange] to any other bolt.
// A stream with a lateness goes through a [Parse] and a [Clock] first.
//
// The bolts that keep state are [Table], [Windows], [Sessions], [Ranking],
// [Distinct], [Process] and [WindowJoin]. [Aggregate], [Join], [FirstN], [Query]
// and [Pass] remember nothing beyond a batch. All of them run operators of their
// own on their [Output]. Rows leave through a [Sink], and whatever is set aside
// goes to the one [DeadLetters] task.
//
// Tasks tell each other how many tuples of a batch they sent, so a task knows
// when it has the whole batch. They answer the coordinator out of band. A DRPC
// call is a batch too, in a topology of its own that has no coordinator.
package stage
