// Package multilang runs spouts and bolts that are written in other languages.
// It speaks Storm's multi-lang protocol, JSON over standard input and output, so
// components built on a Storm client such as Python's pystorm run unchanged.
//
// [Spout] and [Bolt] turn a [Command] into a factory for a [core.Builder].
// Streams, fields and ticks are declared there, as for any component.
//
// # The child
//
// Each task has one child process. Its standard error goes to the task's log.
// A child that exits, falls silent or breaks the protocol is killed, the tuples
// that it held are failed, and the task is restarted after a pause that doubles
// from 100 ms to 5 s. Only a child that cannot be started the first time ends
// the topology.
//
// # Values
//
// A child's values arrive as nil, bool, string, int64, float64, []any and
// map[string]any. An integer above the range of int64 is a uint64, and a number
// that fits none of the three is an [encoding/json.Number]. Values go to a child
// as encoding/json writes them, except that a float stays a float: 2.0, not 2.
package multilang
