// Package batchid names batches and the attempts at them, for the commit protocol and the store alike.
package batchid

import (
	"cmp"
	"fmt"
)

// Attempt numbers the tries at a txid. Epoch rises durably at every start of
// the job, and Counter at every failure within an epoch.
type Attempt struct {
	Epoch   uint64 `json:"epoch"`
	Counter uint64 `json:"counter"`
}

// Compare orders attempts from older to newer.
func (a Attempt) Compare(b Attempt) int {
	return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.Counter, b.Counter))
}

// String returns "epoch.counter".
func (a Attempt) String() string { return fmt.Sprintf("%d.%d", a.Epoch, a.Counter) }

// ID names one attempt at one txid. Txids start at 1. Two attempts at a
// txid may hold different records.
type ID struct {
	Txid    uint64  `json:"txid"`
	Attempt Attempt `json:"attempt"`
}

// String returns "txid@epoch.counter".
func (id ID) String() string { return fmt.Sprintf("%d@%v", id.Txid, id.Attempt) }
