package kv

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"
	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
)

// tables is what is known of Badger's tables before it opens them.
type tables struct {
	size int64
	// damaged names one that has a bad block.
	damaged string
}

// inspect readies dir for Badger. It finds what damage it can, since Badger would
// not name it, and an Open that fails leaves some of Badger's goroutines behind.
func inspect(dir string, create bool) (found tables, err error) {
	if create {
		err = os.MkdirAll(dir, 0o700)
	} else {
		found, err = checkTables(dir)
	}
	if err != nil {
		return found, err
	}
	registry, err := badger.OpenKeyRegistry(badger.KeyRegistryOptions{Dir: dir, ReadOnly: true})
	if err != nil {
		return found, blame(dir, badger.KeyRegistryFileName, err)
	}
	return found, errors.Join(registry.Close(), checkLogs(dir))
}

// blame returns the error for a file that Badger cannot use.
func blame(dir, file string, err error) error {
	if isSystemError(err) {
		return fmt.Errorf("open the state in %s: %w", dir, err)
	}
	return Corrupt(dir, "the file %s: %v", file, err)
}

// tableReaders is how many tables are checked at once, so that waits for the disk overlap.
const tableReaders = 8

// checkTables finds the damage that Badger would make worse. Without its manifest it deletes
// every table, and a broken footer or block can make it panic on a goroutine of its own.
func checkTables(dir string) (found tables, err error) {
	file, err := os.Open(filepath.Join(dir, badger.ManifestFilename))
	if errors.Is(err, fs.ErrNotExist) {
		return found, Corrupt(dir, "the file %s is missing", badger.ManifestFilename)
	} else if err != nil {
		return found, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	manifest, _, err := badger.ReplayManifestFile(file, 0, badger.Options{Logger: logger{log: slog.New(slog.DiscardHandler)}})
	if err != nil {
		return found, blame(dir, badger.ManifestFilename, err)
	}
	ids := slices.Sorted(maps.Keys(manifest.Tables))
	checks := make([]lo.Tuple3[int64, bool, error], len(ids))
	var readers errgroup.Group
	readers.SetLimit(tableReaders)
	for i, id := range ids {
		readers.Go(func() error { checks[i] = lo.T3(checkTable(table.NewFilename(id, dir))); return nil })
	}
	_ = readers.Wait() // the errors are taken in order, so that the same file is always named
	for i, id := range ids {
		path := table.NewFilename(id, dir)
		size, sound, err := checks[i].Unpack()
		if errors.Is(err, fs.ErrNotExist) {
			return found, Corrupt(dir, "the file %s, which %s lists, is missing", filepath.Base(path), badger.ManifestFilename)
		} else if err != nil {
			return found, blame(dir, filepath.Base(path), err)
		}
		found.size += size
		if !sound {
			found.damaged = "the file " + filepath.Base(path)
		}
	}
	return found, nil
}

// checkTable fails if Badger could not open the table. It is sound if all its blocks are.
func checkTable(path string) (size int64, sound bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, false, err
	}
	mapped, err := z.OpenMmapFileUsing(file, 0, false)
	if err != nil {
		return 0, false, errors.Join(fmt.Errorf("cannot be mapped: %w", err), file.Close())
	}
	defer func() { err = errors.Join(err, z.Munmap(mapped.Data), file.Close()) }()
	var opened *table.Table
	if !passes(func() (err error) {
		opened, err = table.OpenTable(mapped, table.Options{ChkMode: options.OnBlockRead})
		return err
	}) {
		return 0, false, errors.New("its index or its last block is unreadable")
	}
	return int64(len(mapped.Data)), passes(opened.VerifyChecksum), nil
}

// passes runs one of Badger's checks. They trust the lengths that they read, and panic as they word
// the error for a bad block. A mapped page that the disk cannot read is a panic too.
func passes(check func() error) (ok bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	return check() == nil
}
