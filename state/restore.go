package state

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/failpoint"
)

// restoringDir is where Restore builds a store. It lies within the state folder,
// which may be a mount point, and is not hidden, so that no job takes what a killed
// Restore leaves for an empty folder.
const restoringDir = "unfinished-restore"

// restoreMemory is the budget for the entries that are not yet in pages.
const restoreMemory = 32 << 20

// Restore makes a store in dir, which must be missing or empty, from what
// [Pin.Snapshot] wrote. The store gets the commit record that rewrite returns for
// the snapshot's. After an error, such as ErrSnapshot or ErrFormat, nothing is left.
func Restore(ctx context.Context, dir string, from io.Reader, rewrite func(record []byte) ([]byte, error)) (err error) {
	if err := checkVacant(dir); err != nil {
		return err
	}
	frames, err := newFrameReader(from)
	if err != nil {
		return err
	}
	made := missingPaths(filepath.Join(dir, lockFile))
	lock, err := lockFolder(dir)
	if err != nil {
		return err
	}
	defer func() {
		failed := err != nil
		err = errors.Join(err, lock.Unlock())
		for i := 0; failed && i < len(made); i++ {
			_ = os.Remove(made[i]) // it stays if somebody else has put something there
		}
	}()
	if err := checkVacant(dir); err != nil {
		return err
	}
	work := filepath.Join(dir, restoringDir)
	clean := func() error {
		if err := os.RemoveAll(filepath.Join(dir, badgerDir)); err != nil {
			return err
		}
		return os.RemoveAll(work)
	}
	if err = clean(); err == nil {
		err = build(ctx, work, frames, rewrite)
	}
	// The marker goes last, since it is what makes the folder a store.
	for _, name := range []string{badgerDir, markerFile} {
		if err == nil {
			err = errors.Join(syncDir(dir), failpoint.Hit("state/restore-move"))
		}
		if err == nil {
			err = os.Rename(filepath.Join(work, name), filepath.Join(dir, name))
		}
	}
	if err != nil {
		return errors.Join(err, clean())
	}
	return errors.Join(syncDir(dir), os.RemoveAll(work))
}

// checkVacant accepts a folder that is missing, empty, or left by a Restore that was killed.
func checkVacant(dir string) error {
	names, err := visibleFiles(dir)
	if slices.Contains(names, restoringDir) {
		names = slices.DeleteFunc(names, func(name string) bool { return name == restoringDir || name == badgerDir })
	}
	if err == nil && len(names) > 0 {
		err = fmt.Errorf("the folder %s is not empty: it holds %s; restore into a new folder", dir, strings.Join(names[:min(len(names), 3)], ", "))
	}
	return err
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

func build(ctx context.Context, dir string, frames *frameReader, rewrite func([]byte) ([]byte, error)) (err error) {
	kind, body, err := frames.next()
	if err != nil {
		return err
	}
	wanted, ok := decodeHead(0, slices.Clone(body))
	if !ok || kind != frameHead {
		return badSnapshot("its head is malformed")
	}
	if wanted.record, err = rewrite(wanted.record); err != nil {
		return err
	}
	s, err := Open(dir, Options{Memory: restoreMemory})
	if err != nil {
		return err
	}
	r := &rebuilder{store: s, wanted: wanted, w: s.db.Writer(), journals: map[string]span{}}
	if err = r.run(ctx, frames); err != nil {
		s.closed.Store(true) // nothing of it is worth any upkeep
		return errors.Join(err, s.db.Close(), s.folder.close())
	}
	return s.Close()
}
