// Package wire has what passes between two workers of a core topology: the kinds of record,
// the buffer that gathers records into messages, and credit-based flow control.
package wire

import (
	"encoding/binary"
)

// Each worker sends to each other on two links, so that nothing else ever waits
// behind tuples.
const (
	DataService    = "core/data"
	ControlService = "core/control"
)

// Version is the version of the records. Workers that differ in it refuse each other.
const Version = 1

// A message on a link is one or more records: one of these kinds, and then what
// its comment lists, as varints but for the ids of trees and edges.
const (
	// On either link.
	RecordLarge   byte = iota // n: the next n messages are the next record's attachments
	RecordReceipt             // executor: send a credit when it is through with the item just sent

	// On the data link.
	RecordTuple  // flags and mark, task, batch, edges, tuple
	RecordAfter  // n: wait until n of RecordMessage have been delivered
	RecordEnded  // executor, whether it is the sender's first notice
	RecordClosed // one more stage has been closed, and has sent its last tuple

	// On the control link.
	RecordAck      // acker, kind, spout, root, xor
	RecordCredit   // executor
	RecordMessage  // task, value
	RecordVerdicts // spout, and a list of root and outcome
	RecordDrop     // executor, and a list of roots
	RecordStop     // stop the spouts
	RecordOpened   // all the sender's tasks are open
	RecordSpouts   // whether any is busy, and a list of task and how long it has been stalled
	RecordStats    // memory, and a list of task and counts
	RecordProbe    // send RecordQuiet when there is nothing to do
	RecordQuiet    // records of work sent and received
	RecordClose    // nothing is in flight anywhere
	RecordDone     // all stages are closed; whether the spouts had finished
	RecordBye      // the sender has had every RecordDone
)

// The flags of a tuple's record, with its mark above them.
const (
	FlagTracked = 1 << iota // it has edges
	FlagBatch               // it has a batch
	FlagKeep                // its values will be repeated
	FlagRepeat              // it has those of its source's last tuple, and just the source's id
	MarkShift   = iota
)

// AppendRecord begins a record with its kind and some numbers.
func AppendRecord(b []byte, kind byte, numbers ...uint64) []byte {
	b = append(b, kind)
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

// AppendID appends a random id, which a varint would only make longer.
func AppendID[I ~uint64](b []byte, id I) []byte {
	return binary.LittleEndian.AppendUint64(b, uint64(id))
}

// Bit returns 1 for true and 0 for false.
func Bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}
