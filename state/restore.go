package state

import (
	"bytes"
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
	"github.com/galestream/gale/state/internal/kv"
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
func Restore(ctx context.Context, dir string, from io.Reader, rewrite func(record []byte) ([]byte, error)) error {
	if err := checkVacant(dir); err != nil {
		return err
	}
	frames, wanted, err := openSnapshot(from)
	if err != nil {
		return err
	}
	if wanted.record, err = rewrite(wanted.record); err != nil {
		return err
	}
	return rebuild(dir, &rebuilder{wanted: wanted, exact: true}, func(r *rebuilder) error { return r.add(ctx, frames) })
}

// Assemble is Restore for a share of what several workers exported. It calls parts,
// which passes each export that has any of the share to add. The store's head is the
// batch at which they began, and it is exact once all later ones have been replayed.
func Assemble(ctx context.Context, dir string, share Share, at BatchID, record []byte, parts func(add func(io.Reader) error) error) error {
	if err := checkVacant(dir); err != nil {
		return err
	}
	wanted := &head{epoch: at.Attempt.Epoch, batch: at, record: record, logs: map[string]span{}}
	return rebuild(dir, &rebuilder{wanted: wanted, share: share}, func(r *rebuilder) error {
		return parts(func(from io.Reader) error {
			frames, part, err := openSnapshot(from)
			if err != nil {
				return err
			}
			for log, l := range part.logs {
				if share.Has(0) || strings.HasPrefix(log, tableLog("")) {
					wanted.logs[log] = l
				}
			}
			return r.add(ctx, frames)
		})
	})
}

func openSnapshot(from io.Reader) (*frameReader, *head, error) {
	frames, err := newFrameReader(from)
	if err != nil {
		return nil, nil, err
	}
	kind, body, err := frames.next()
	if err != nil {
		return nil, nil, err
	}
	h, ok := decodeHead(0, slices.Clone(body))
	if !ok || kind != frameHead || !bytes.Equal(body, h.portable().encode()) {
		return nil, nil, badSnapshot("its head is malformed")
	}
	return frames, h, nil
}

// rebuild has fill build a store beside dir's, and moves it into place.
func rebuild(dir string, r *rebuilder, fill func(*rebuilder) error) (err error) {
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
		err = r.build(work, fill)
	}
	// The marker goes last, since it is what makes the folder a store.
	for _, name := range []string{badgerDir, markerFile} {
		if err == nil {
			err = errors.Join(kv.SyncDir(dir), failpoint.Hit("state/restore-move"))
		}
		if err == nil {
			err = os.Rename(filepath.Join(work, name), filepath.Join(dir, name))
		}
	}
	if err != nil {
		return errors.Join(err, clean())
	}
	return errors.Join(kv.SyncDir(dir), os.RemoveAll(work))
}

// Remove deletes a store that is not open, and leaves its folder vacant.
func Remove(dir string) error {
	return errors.Join(os.RemoveAll(filepath.Join(dir, markerFile)), os.RemoveAll(filepath.Join(dir, badgerDir)))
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
