// Package replica keeps a job's state on a cluster, where each worker's store is
// only a copy of its shards. What counts is the log and the blobs:
//
//   - A commit has every worker upload its deltas as one object, appends an entry
//     that lists the objects to the fenced log, and then has every worker commit them locally.
//   - From time to time the workers export their shards. The leader makes that the
//     log's checkpoint, and deletes the objects that it supersedes.
//   - At the start of an epoch each worker brings its store up to the log's end,
//     from where it stands or else from the checkpoint.
//
// Reads go to the worker that has the shard, under a pin of one txid on all workers.
// docs/storage.md describes the entries and the objects.
package replica
