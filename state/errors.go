package state

import (
	"errors"

	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/folder"
	"github.com/galestream/gale/state/internal/frame"
	"github.com/galestream/gale/state/internal/kv"
)

// The classes of error, for errors.Is.
var (
	// ErrLocked means that another process, or another Store, has the folder open.
	ErrLocked = kv.ErrLocked
	// ErrNoStore means that the folder holds something else, or nothing when it must hold a store.
	ErrNoStore = folder.ErrNoStore
	// ErrFormat means that the store is in a format that this release cannot read.
	ErrFormat = codec.ErrFormat
	// ErrCorrupt means that something the store needs is missing or altered. Retrying does not help.
	ErrCorrupt = kv.ErrCorrupt
	// ErrLost means that something in a cluster's log or objects is missing or altered. No worker's copy can mend that.
	ErrLost = errors.New("the job's state on the cluster is damaged")
	// ErrSnapshot means that what was given as a snapshot is none, or is damaged or cut short.
	ErrSnapshot = frame.ErrUnusable
	// ErrNoSpace means that bytes, inodes or file descriptors are about to run out. Nothing committed is lost.
	ErrNoSpace = kv.ErrNoSpace
	// ErrFailed means that a write failed, and the store takes no more until it is opened again.
	ErrFailed = kv.ErrFailed
	// ErrClosed means that the store is closed, or the pin released.
	ErrClosed = kv.ErrClosed
	// ErrFenced means that the attempt can no longer commit, because another has taken its place.
	ErrFenced = errors.New("the attempt is fenced")
	// ErrSuperseded means that another task has gone on to a later attempt at the batch. The caller will hear of it too.
	ErrSuperseded = errors.New("a later attempt at the batch has begun")
)
