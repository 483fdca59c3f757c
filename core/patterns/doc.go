// Package patterns holds Storm's common patterns as ready parts for core
// topologies: [Join], [Batcher], [RollingCount], [Rank] and [MergeRanks],
// windows by count ([CountWindows]), by the clock ([TimeWindows]) and by event
// time ([EventWindows]), and the structures [ExpiringMap] and [RollingCounter].
//
// Each bolt is a struct of settings whose New method is the factory:
//
//	b.Bolt("counts", patterns.RollingCount[string]{Field: "word", Window: time.Minute, Slots: 6}.New).
//		From("words", core.Fields("word")).
//		Output("word", "count")
//
// Declare them with [core.Builder.Bolt], not as basic bolts. A mistake in the
// settings or the declaration fails the start. They keep their own timers and
// need no ticks. Their state is in memory; at a graceful end they pass on what
// they hold.
package patterns
