//go:build galesim

package codec

// ShardBits is small in the simulation, which has few keys that are to share shards.
const ShardBits = 3
