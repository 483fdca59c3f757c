package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state/internal/kv"
)

// restoringDir is where Build has a store made. It lies within the state folder, which may be a
// mount point, and is not hidden, so that no job takes what a killed restore leaves for an empty folder.
const restoringDir = "unfinished-restore"

// Build has makeStore make a store in a folder beside dir's own, and moves it into place.
// dir must be vacant. After an error nothing is left.
func Build(dir string, makeStore func(dir string) error) error {
	made := missingPaths(filepath.Join(dir, LockFile))
	lock, err := lockFolder(dir)
	if err != nil {
		return err
	}
	err = buildLocked(dir, makeStore)
	unlockErr := lock.Unlock()
	if err != nil {
		for _, path := range made {
			_ = os.Remove(path) // it stays if somebody else has put something there
		}
	}
	return errors.Join(err, unlockErr)
}

func buildLocked(dir string, makeStore func(dir string) error) error {
	if err := CheckVacant(dir); err != nil {
		return err
	}
	work := filepath.Join(dir, restoringDir)
	err := removeUnfinished(dir)
	if err == nil {
		err = makeStore(work)
	}
	if err == nil {
		err = moveStore(work, dir)
	}
	if err != nil {
		return errors.Join(err, removeUnfinished(dir))
	}
	return errors.Join(kv.SyncDir(dir), os.RemoveAll(work))
}

// moveStore moves the marker last, since it is what makes a folder a store.
func moveStore(from, to string) error {
	for _, name := range []string{BadgerDir, MarkerFile} {
		if err := errors.Join(kv.SyncDir(to), failpoint.Hit("state/restore-move")); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
			return err
		}
	}
	return nil
}

func removeUnfinished(dir string) error {
	if err := os.RemoveAll(filepath.Join(dir, BadgerDir)); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(dir, restoringDir))
}

// RemoveStore deletes a store that is not open, and leaves its folder vacant.
func RemoveStore(dir string) error {
	return errors.Join(os.RemoveAll(filepath.Join(dir, MarkerFile)), os.RemoveAll(filepath.Join(dir, BadgerDir)))
}

// CheckVacant accepts a folder that is missing, empty, or left by a Build that was killed.
func CheckVacant(dir string) error {
	names, err := visibleFiles(dir)
	if err != nil {
		return err
	}
	if slices.Contains(names, restoringDir) {
		names = slices.DeleteFunc(names, func(name string) bool { return name == restoringDir || name == BadgerDir })
	}
	if len(names) > 0 {
		return fmt.Errorf("the folder %s is not empty: it holds %s; restore into a new folder", dir, strings.Join(names[:min(len(names), 3)], ", "))
	}
	return nil
}

// missingPaths returns a path and its parents, innermost first, for as long as they do not exist.
func missingPaths(path string) (missing []string) {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, path)
	}
	return missing
}
