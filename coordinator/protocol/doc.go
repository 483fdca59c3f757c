// Package protocol is the commit protocol that makes a job exactly once. It is the
// engine's, and may change in any release: a connector needs only package coordinator.
//
// A job has one sequence of txids. Each batch goes through four steps:
//
//  1. Read: source tasks read on from where they stopped, and the records are
//     decoded and sent toward the tasks that keep state.
//  2. Prepare: those tasks stage what the batch changes in their store, as deltas,
//     without touching committed values.
//  3. Commit: one compare-and-swap stores the [Record] of the source
//     positions, and with it that attempt's deltas. No other attempt's count.
//  4. Publish: tasks apply their deltas.
//
// Several batches are read at once; one at a time is prepared and committed. A
// failure drops every uncommitted batch, and reading starts again from the
// committed positions under a higher [Attempt].
//
// An operator that has more timers due than fit in memory fires some, and says that it
// has more. Batches with no input, called steps, then follow until none has: see [Frontier].
//
// A state machine that does no I/O holds all of this logic. [Spout] runs it in a core
// topology.
package protocol
