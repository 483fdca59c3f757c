//go:build !race

package batch

const wipeRecycled = false
