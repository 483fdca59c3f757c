// Package state is the engine's store. It keeps keyed tables and append-only journals on disk, and changes
// them exactly once for each committed batch. Programs use package trident; the names here may change in any release.
//
// Keys and values are opaque bytes. A table has 256 shards, and each task owns
// a range of them through a [Part]. A batch goes through four steps:
//
//  1. [Part.Load] finds the batch's distinct keys and their committed values.
//  2. [Part.Stage] takes their new values, and adds those that differ to the table's delta, which all tasks share.
//     A task whose keys and values are too large to hold at once repeats these two steps for each of [Part.Slices].
//  3. [Store.Commit] makes all that the attempt has staged count, in one atomic write, which also holds
//     the small deltas. Nothing else counts, so a failed attempt leaves no trace.
//  4. [Part.Publish] applies the changes in memory, and starts any flush that is due.
//
// [Table.Get] and [Store.Pin] read from any goroutine, and show every commit
// as soon as it is made, published or not.
//
// A table is built as in RocksDB, but with one level and no order. Its deltas are its write-ahead log. Recent keys
// live in a hot table, under one memory budget. From time to time a shard is flushed: its changes are written into
// pages, after which its keys may be evicted and the log truncated. So a table may be far larger than memory.
//
// [Store.Verify] reads everything, [Store.Drop] removes tables and journals, and
// [Pin.Snapshot] and [Restore] carry a store elsewhere. On a cluster each worker's store
// has a [Share], which [Assemble] and [Store.Replay] rebuild from all workers'. docs/storage.md
// describes what is stored.
package state

// Locks are taken in this order:
//
//	Store.background (shared)
//	Table.recovery, Table.truncating
//	shard.disk   (a second one only by TryLock)
//	shard.mu     (never held across I/O)
//	Pin.mu, Table.summary.mu
//
// and apart from the shard locks, Store.writing before staging.mu before Store.mu.
