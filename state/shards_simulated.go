//go:build galesim

package state

// The simulation has few keys, which are to share shards.
const shardBits = 3
