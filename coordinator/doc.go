// Package coordinator has the contracts by which sources and sinks take part in a
// job's commits.
//
// A [Source] is an input that can be read again from stored positions. A [Sink] is an
// output that stores a [Marker] atomically with its rows. The job commits positions, state
// and output rows as one unit, so after any crash each record has counted exactly once.
//
// Only the author of a connector needs this package. The examples are whole connectors.
// The protocol itself is in package protocol, below this one.
package coordinator
