// Package stage has the core bolts that a trident pipeline compiles to.
//
// A record's way: a [Source] bolt reads runs of raw records and deals them out
// to [Decode] tasks. Each of those decodes, runs the fused [Operator] tree, and
// ends in a [Shuffle], which combines rows and sends them to the task that owns
// their key's shard. That task belongs to a [Table], which keeps its groups in
// state, or to an [Aggregate], which keeps them for one batch. Both run
// operators of their own on their results. Whatever any of them sets aside goes
// to the one [DeadLetters] task.
//
// Tasks tell each other how many tuples of a batch they sent, so a task knows
// when it has the whole batch. They answer the coordinator out of band.
package stage
