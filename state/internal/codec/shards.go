//go:build !galesim

package codec

// ShardBits is how many of a hash's top bits name its shard. It is part of the stored format.
const ShardBits = 8
