package state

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

const (
	markerFile = "GALE"
	lockFile   = ".lock"
	badgerDir  = "badger"
)

// folder is a locked state folder. Its marker file is a witness outside
// Badger: it proves that a store was made here, and how far its head had come.
// Without it, a lost file could pass for a new store or an older one.
type folder struct {
	lock   *flock.Flock
	marker *os.File
	// serial is a head that was durable. Zero means that the store is still being created.
	serial uint64
}

func openFolder(dir string, mustExist bool) (_ *folder, err error) {
	// Looking before locking leaves a folder that is refused untouched.
	if _, err := hasMarker(dir, mustExist); err != nil {
		return nil, err
	}
	f := new(folder)
	if f.lock, err = lockFolder(dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, f.lock.Unlock())
		}
	}()
	path := filepath.Join(dir, markerFile)
	if marked, err := hasMarker(dir, mustExist); err != nil {
		return nil, err
	} else if !marked {
		if err := createMarker(dir); err != nil {
			return nil, fmt.Errorf("create the state in %s: %w", dir, err)
		}
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if f.serial, err = parseMarker(dir, string(text)); err != nil {
		return nil, err
	}
	if f.serial == 0 && mustExist {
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
	lock := flock.New(filepath.Join(dir, lockFile), flock.SetPermissions(0o600))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the state folder %s: %w", dir, err)
	} else if !locked {
		return nil, fmt.Errorf("%w: another job has %s open; stop that job, or use another folder", ErrLocked, dir)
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
	case slices.Contains(names, markerFile):
		return true, nil
	case slices.Contains(names, restoringDir):
		return false, fmt.Errorf("%w in %s: a restore there has not finished; wait for it, or run it again", ErrNoStore, dir)
	case slices.Contains(names, badgerDir):
		return false, kv.Corrupt(dir, "the file %s is missing", markerFile)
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

func (f *folder) close() error {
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
