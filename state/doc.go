// Package state keeps keyed tables and append-only journals on disk, and
// changes them exactly once for each committed batch.
//
// Keys and values are opaque bytes. A table has 256 shards, and each task owns
// a range of them through a [Part]. A batch goes through four steps:
//
//  1. [Part.Load] finds the batch's distinct keys and their committed values.
//  2. [Part.Prepare] takes their new values and makes them a delta. A large one is written to a file.
//     [Part.Stage] and [Part.Sync] are its two halves.
//  3. [Store.Commit] lists the batch's deltas in one atomic write, which also holds the small ones.
//     A delta that is not listed never counts, so a failed attempt leaves no trace.
//  4. [Part.Publish] applies the delta in memory and starts some upkeep.
//
// [Table.Get] and [Store.Pin] read from any goroutine, and show every commit
// as soon as it is made, published or not.
//
// Recent keys live in a hot table under one memory budget. From time to time a
// shard is folded: its changes are written into pages, after which its keys may
// be evicted and its old deltas retired. So a table may be far larger than memory.
//
// [Store.Verify] reads everything, [Store.Drop] removes tables and journals, and
// [Pin.Snapshot] and [Restore] carry a store elsewhere. On a cluster each worker's store
// has a [Share], which [Assemble] and [Store.Replay] rebuild from all workers'. docs/storage.md
// describes what is stored.
package state

// Locks are taken in this order:
//
//	Store.chores (shared)
//	Table.recovery, Table.retiring
//	shard.disk   (a second one only by TryLock)
//	shard.mu     (never held across I/O)
//	Pin.mu
//
// and apart from the shard locks, Store.writing before Store.mu.
