package state

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/batchid"
	"github.com/galestream/gale/state/internal/codec"
)

// Attempt names one try at a batch.
type Attempt = batchid.Attempt

// BatchID names one attempt at one batch.
type BatchID = batchid.ID

// Shards is the number of shards in every table.
const Shards = 1 << codec.ShardBits

// ShardOf returns the shard of the key that has this batch.HashKey.
func ShardOf(hash uint64) int { return int(hash >> (64 - codec.ShardBits)) }

// HashIn is a key's hash for Load when the key is to live in a given shard,
// beside others that it belongs with. A key must always be given the same shard.
func HashIn(shard int, key []byte) uint64 {
	const rest = 64 - codec.ShardBits
	return uint64(shard)<<rest | batch.HashKey(key)&(1<<rest-1)
}

// Owner returns the task that owns a shard. Tasks own contiguous ranges whose sizes differ by at most one.
func Owner(shard, tasks int) int { return shard * tasks / Shards }

// Range is the shards from First up to, and without, End.
type Range struct{ First, End int }

var allShards = Range{End: Shards}

// ownedBy returns the shards that Owner gives to a task.
func ownedBy(task, tasks int) Range {
	if tasks <= 0 {
		return allShards
	}
	first := func(task int) int { return (task*Shards + tasks - 1) / tasks }
	return Range{First: first(task), End: first(task + 1)}
}

// Has reports whether a shard is in the range.
func (r Range) Has(shard int) bool { return r.First <= shard && shard < r.End }

// Share is the shards that Owner gives to one of several workers. The first worker
// also has the journals. The zero Share is everything.
type Share struct{ Worker, Workers int }

// Has reports whether a shard is in the share.
func (s Share) Has(shard int) bool { return Owner(shard, s.Workers) == s.Worker }

func (s Share) hasJournals() bool { return s.Has(0) }

// Overlaps reports whether two shares have a shard in common.
func (s Share) Overlaps(other Share) bool {
	a := ownedBy(s.Worker, s.Workers)
	b := ownedBy(other.Worker, other.Workers)
	return max(a.First, b.First) < min(a.End, b.End)
}

// A table and a journal may share a name, so their logs' names differ by a prefix.
const (
	tablePrefix   = "table "
	journalPrefix = "journal "
)

func tableLog(name string) string   { return tablePrefix + name }
func journalLog(name string) string { return journalPrefix + name }
