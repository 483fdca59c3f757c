// Package kvstore is the interface between the state package and what keeps its keys and values.
// That is Badger, except in the simulation, which keeps them in memory.
package kvstore

// A Store is an ordered map on a disk. It is safe for concurrent use.
type Store interface {
	// Reserve refuses a write that the disk may have no room for: of so many bytes of
	// changes, while files of so many bytes are being written into the same folder.
	Reserve(changeBytes, fileBytes int64) error
	// Write applies all of the changes or none.
	Write(changes []Change) error
	// View returns the keys and values as they are now.
	View() View
	// Size returns the bytes on the disk, with those of deleted values.
	Size() int64
	// Verify checks every stored checksum.
	Verify() error
	// Compact gives back the space of deleted values. No other call may run meanwhile.
	Compact() error
	Close() error
}

// A Change sets a key's value, or deletes the key.
type Change struct {
	Key, Value []byte
	Deleted    bool
}

// A View is for one goroutine.
type View interface {
	// Get appends the key's value to dst.
	Get(dst, key []byte) (_ []byte, found bool, _ error)
	// Keys visits, in order, the keys that have the prefix and are not below from. Each is only lent.
	Keys(prefix, from []byte, visit func(key []byte))
	Close()
}

// Options say how a store is opened.
type Options struct {
	Dir string
	// Sync has Write return only once its changes would outlast a power cut.
	Sync bool
}

// Substitute opens every store in Badger's place, if it is set. Only the simulation's build heeds it.
var Substitute func(Options) (Store, error)
