package core

import (
	"encoding/binary"

	"github.com/samber/lo"
)

// Each worker sends to each other on two links, so that nothing else ever waits
// behind tuples.
const (
	dataService    = "core/data"
	controlService = "core/control"
)

// protocol is the version of the records. Workers that differ in it refuse each other.
const protocol = 1

// A message on a link is one or more records: one of these kinds, and then what
// its comment lists, as varints but for the ids of trees and edges.
const (
	// On either link.
	recordLarge   byte = iota // n: the next n messages are the next record's attachments
	recordReceipt             // executor: send a credit when it is through with the item just sent

	// On the data link.
	recordTuple  // flags and mark, task, batch, edges, tuple
	recordAfter  // n: wait until n of recordMessage have been delivered
	recordEnded  // executor, whether it is the sender's first notice
	recordClosed // one more stage has been closed, and has sent its last tuple

	// On the control link.
	recordAck      // acker, kind, spout, root, xor
	recordCredit   // executor
	recordMessage  // task, value
	recordVerdicts // spout, and a list of root and outcome
	recordDrop     // executor, and a list of roots
	recordStop     // stop the spouts
	recordOpened   // all the sender's tasks are open
	recordSpouts   // whether any is busy, and a list of task and how long it has been stalled
	recordStats    // memory, and a list of task and counts
	recordProbe    // send recordQuiet when there is nothing to do
	recordQuiet    // records of work sent and received
	recordClose    // nothing is in flight anywhere
	recordDone     // all stages are closed; whether the spouts had finished
	recordBye      // the sender has had every recordDone
)

// The flags of a tuple's record, with its mark above them.
const (
	flagTracked = 1 << iota // it has edges
	flagBatch               // it has a batch
	flagKeep                // its values will be repeated
	flagRepeat              // it has those of its source's last tuple, and just the source's id
	markShift   = iota
)

func appendRecord(b []byte, kind byte, numbers ...uint64) []byte {
	b = append(b, kind)
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

func appendID[I rootID | uint64](b []byte, id I) []byte {
	return binary.LittleEndian.AppendUint64(b, uint64(id))
}

func bit(set bool) uint64 { return lo.Ternary[uint64](set, 1, 0) }
