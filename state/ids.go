package state

import (
	"fmt"

	"github.com/galestream/gale/batch"
)

// Shards is the number of shards in every table.
const Shards = 1 << shardBits

// ShardOf returns the shard of the key that has this batch.HashKey.
func ShardOf(hash uint64) int { return int(hash >> (64 - shardBits)) }

// Owner returns the task that owns a shard. Tasks own contiguous ranges whose sizes differ by at most one.
func Owner(shard, tasks int) int { return shard * tasks / Shards }

// Share is the shards that Owner gives to one of several workers. The first worker
// also has the journals. The zero Share is everything.
type Share struct{ Worker, Workers int }

// Has reports whether a shard is in the share.
func (s Share) Has(shard int) bool { return Owner(shard, s.Workers) == s.Worker }

// Overlaps reports whether two shares have a shard in common.
func (s Share) Overlaps(other Share) bool {
	for shard := range Shards {
		if s.Has(shard) && other.Has(shard) {
			return true
		}
	}
	return false
}

// Attempt names one try at a batch. The epoch rises at every start.
type Attempt struct{ Epoch, Counter uint64 }

// BatchID names one attempt at one batch. Txids start at 1.
type BatchID struct {
	Txid    uint64
	Attempt Attempt
}

// String returns the id as errors print it.
func (id BatchID) String() string {
	return fmt.Sprintf("batch %d (attempt %d.%d)", id.Txid, id.Attempt.Epoch, id.Attempt.Counter)
}

// Delta is the receipt for what one task wrote for one batch. It is passed to Commit unchanged.
type Delta struct {
	// Name is "table " or "journal ", then the table's or journal's name.
	Name string
	Task int
	// Size is in bytes. It is zero when nothing was written.
	Size     int64
	Checksum uint64
}

// A table and a journal may share a name, so their logs' names differ by a prefix.
func tableLog(name string) string   { return "table " + name }
func journalLog(name string) string { return "journal " + name }

// Head is the newest durable state of the commit protocol.
type Head struct {
	Epoch uint64
	// Batch is the last committed attempt, or zero when there is none.
	Batch BatchID
	// Record is what was committed with Batch.
	Record []byte
}

// HashIn is a key's hash for Load when the key is to live in a given shard,
// beside others that it belongs with. A key must always be given the same shard.
func HashIn(shard int, key []byte) uint64 {
	const rest = 64 - shardBits
	return uint64(shard)<<rest | batch.HashKey(key)&(1<<rest-1)
}
