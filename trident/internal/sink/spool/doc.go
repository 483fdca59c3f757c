// Package spool turns the parts of a batch into frames of a bounded size, in the rows' order,
// and holds a bounded amount meanwhile. Sinks and dead letters go through it.
//
// Parts without an order leave as soon as they fill a frame. Parts with one are held until
// the batch ends, and then sorted. If they outgrow [Bounds.Memory] first, what is held is
// sorted and spilled to a scratch file as a run, and at the end the runs are merged: an
// external merge sort. Rows of equal order from one sender stay as they were sent.
package spool
