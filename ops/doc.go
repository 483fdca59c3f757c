// Package ops has the functions and aggregators that a trident pipeline is made of.
//
// User code is plain Go. [Filter] and [Apply] take a function of one column,
// [Where] a function of a struct, [Async] one that calls a service, and [Row] covers the rest.
// Struct fields find their columns by the gale tag, else the json tag, else their name, ignoring
// case. A null reaches a pointer as nil; where there is no pointer to take it,
// the row becomes a dead letter.
//
// A function is called from several tasks at once, and again for the same row
// after a failure. It need not be deterministic. If it panics, or returns an
// error made by [Reject], that one row becomes a dead letter. Any other error
// fails the batch, which is then retried.
package ops
