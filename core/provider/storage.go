package provider

import (
	"context"
	"io"
)

// Storage is the part of a topology's state that outlives its machines.
type Storage struct {
	Log   Log
	Blobs Blobs
}

// An Entry is one element of a [Log]. Numbers start at 1.
type Entry struct {
	Number uint64
	Data   []byte
}

// MaxEntry is the most bytes that an entry holds.
const MaxEntry = 1 << 20

// A Log is a checkpoint and the entries that follow it. Its calls wait out outages
// for as long as their context lasts. A write fails with [ErrEpochEnded] once another
// epoch has begun, and after an error it may or may not have taken effect: it cannot
// do so later than the next epoch's first Read.
type Log interface {
	// Read returns the log as of one instant. The checkpoint is zero if there is none,
	// and the entries run on from it without a gap.
	Read(ctx context.Context) (checkpoint Entry, entries []Entry, err error)
	// Append stores the entry that follows the last, once.
	Append(ctx context.Context, entry Entry) error
	// Checkpoint replaces the checkpoint, and all entries up to its number, in one step.
	// The number is above the old checkpoint's, and at most one past the last entry's.
	Checkpoint(ctx context.Context, checkpoint Entry) error
}

// Blobs holds objects by names made of letters, digits, dashes and slashes. Its calls
// are single tries: the caller repeats those that fail.
type Blobs interface {
	// Put stores what write writes, durably, and wholly or not at all.
	Put(ctx context.Context, name string, write func(io.Writer) error) error
	// Open fails with [io/fs.ErrNotExist] if there is no such object.
	Open(ctx context.Context, name string) (io.ReadCloser, error)
	// List returns the names that begin with prefix, in order.
	List(ctx context.Context, prefix string) ([]string, error)
	// Delete succeeds also if there is no such object.
	Delete(ctx context.Context, name string) error
}
