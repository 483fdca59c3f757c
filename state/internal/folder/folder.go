// Package folder has the state folder around Badger: its lock, its marker file, and the way in which a
// restored store is moved into it.
package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/galestream/gale/state/internal/kv"
)

// The names within a state folder.
const (
	MarkerFile = "GALE"
	LockFile   = ".lock"
	BadgerDir  = "badger"
)

// ErrNoStore means that the folder holds something else, or nothing when it must hold a store.
var ErrNoStore = errors.New("no state store")

// Folder is a locked state folder. Its marker file is a witness outside
// Badger: it proves that a store was made here, and how far its head had come.
// Without it, a lost file could pass for a new store or an older one.
type Folder struct {
	lock   *flock.Flock
	marker *os.File
	// Serial is a head that was durable when the folder was opened. Zero means that the store is still being created.
	Serial uint64
}

// Open locks a state folder. Unless mustExist is set, one that is missing or empty gets a marker.
func Open(dir string, mustExist bool) (_ *Folder, err error) {
	// Looking before locking leaves a folder that is refused untouched.
	if _, err := hasMarker(dir, mustExist); err != nil {
		return nil, err
	}
	f := new(Folder)
	if f.lock, err = lockFolder(dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, f.lock.Unlock())
		}
	}()
	path := filepath.Join(dir, MarkerFile)
	marked, err := hasMarker(dir, mustExist)
	if err != nil {
		return nil, err
	}
	if !marked {
		if err := createMarker(dir); err != nil {
			return nil, fmt.Errorf("create the state in %s: %w", dir, err)
		}
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if f.Serial, err = parseMarker(dir, string(text)); err != nil {
		return nil, err
	}
	if f.Serial == 0 && mustExist {
		return nil, errNothingStored(dir)
	}
	f.marker, err = os.OpenFile(path, os.O_WRONLY, 0)
	return f, err
}

// lockFolder creates dir if it is missing, and locks it.
func lockFolder(dir string) (*flock.Flock, error) {
	if err := makeDir(dir); err != nil {
		return nil, fmt.Errorf("create the state folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, LockFile), flock.SetPermissions(0o600))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the state folder %s: %w", dir, err)
	}
	if !locked {
		return nil, fmt.Errorf("%w: another job has %s open; stop that job, or use another folder", kv.ErrLocked, dir)
	}
	return lock, nil
}

// visibleFiles returns what keeps dir from counting as empty.
func visibleFiles(dir string) (names []string, _ error) {
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the state folder: %w", err)
	}
	for _, file := range files {
		if name := file.Name(); name != "lost+found" && !strings.HasPrefix(name, ".") {
			names = append(names, name)
		}
	}
	return names, nil
}

// hasMarker reports whether dir holds a store, and fails unless it does or may be given one.
func hasMarker(dir string, mustExist bool) (bool, error) {
	names, err := visibleFiles(dir)
	if err != nil {
		return false, err
	}
	switch {
	case slices.Contains(names, MarkerFile):
		return true, nil
	case slices.Contains(names, restoringDir):
		return false, fmt.Errorf("%w in %s: a restore there has not finished; wait for it, or run it again", ErrNoStore, dir)
	case slices.Contains(names, BadgerDir):
		return false, kv.Corrupt(dir, "the file %s is missing", MarkerFile)
	case len(names) > 0:
		return false, fmt.Errorf("%w in %s: it holds other files, such as %q; name a state folder or an empty one", ErrNoStore, dir, names[0])
	case mustExist:
		return false, errNothingStored(dir)
	}
	return false, nil
}

func errNothingStored(dir string) error {
	return fmt.Errorf("%w in %s: no job has kept state there; check the path", ErrNoStore, dir)
}

// SyncMarker makes the last Witness durable.
func (f *Folder) SyncMarker() error { return f.marker.Sync() }

// Close unlocks the folder.
func (f *Folder) Close() error {
	return errors.Join(f.marker.Sync(), f.marker.Close(), f.lock.Unlock())
}

// makeDir creates dir and its missing parents so that they outlast a power cut.
func makeDir(dir string) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return kv.SyncDir(parent)
}
