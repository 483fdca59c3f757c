//go:build !galesim

package state

// shardBits is how many of a hash's top bits name its shard. It is part of the stored format.
const shardBits = 8
