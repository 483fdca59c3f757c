package kv

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"
)

// inspect readies dir for Badger and returns the size of its tables. It finds
// what damage it can, since an Open that fails leaves two of Badger's goroutines behind.
func inspect(dir string, create bool) (size int64, err error) {
	if create {
		err = os.MkdirAll(dir, 0o700)
	} else {
		size, err = checkTables(dir)
	}
	if err != nil {
		return 0, err
	}
	registry, err := badger.OpenKeyRegistry(badger.KeyRegistryOptions{Dir: dir, ReadOnly: true})
	if err != nil {
		return 0, blame(dir, badger.KeyRegistryFileName, err)
	}
	return size, errors.Join(registry.Close(), removeEmptyLogs(dir))
}

// blame returns the error for a file that Badger cannot use.
func blame(dir, file string, err error) error {
	if isSystemError(err) {
		return fmt.Errorf("open the state in %s: %w", dir, err)
	}
	return Corrupt(dir, "the file %s: %v", file, err)
}

// logHeaderSize is the size of a Badger log that has no entries.
const logHeaderSize = 20

// removeEmptyLogs removes the logs that hold nothing. A crash while Badger
// creates or deletes one leaves it without its header, and Badger then refuses to open.
func removeEmptyLogs(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		if ext := filepath.Ext(file.Name()); ext != ".mem" && ext != ".vlog" {
			continue
		}
		info, err := file.Info()
		if err == nil && info.Size() <= logHeaderSize {
			err = os.Remove(filepath.Join(dir, file.Name()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkTables finds the damage that Badger would make worse. Without its
// manifest it deletes every table, and a table with a broken footer makes it
// panic on a goroutine of its own.
func checkTables(dir string) (size int64, err error) {
	file, err := os.Open(filepath.Join(dir, badger.ManifestFilename))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, Corrupt(dir, "the file %s is missing", badger.ManifestFilename)
	} else if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	manifest, _, err := badger.ReplayManifestFile(file, 0, badger.Options{Logger: logger{slog.New(slog.DiscardHandler)}})
	if err != nil {
		return 0, blame(dir, badger.ManifestFilename, err)
	}
	for id := range manifest.Tables {
		path := table.NewFilename(id, dir)
		n, err := checkTable(path)
		if err != nil {
			return 0, blame(dir, filepath.Base(path), err)
		}
		size += n
	}
	return size, nil
}

func checkTable(path string) (size int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	mapped, err := z.OpenMmapFileUsing(file, 0, false)
	if err != nil {
		return 0, errors.Join(fmt.Errorf("cannot be mapped: %w", err), file.Close())
	}
	defer func() {
		if recover() != nil {
			err = errors.New("its index is unreadable")
		}
		err = errors.Join(err, z.Munmap(mapped.Data), file.Close())
	}()
	_, err = table.OpenTable(mapped, table.Options{ChkMode: options.OnBlockRead})
	return int64(len(mapped.Data)), err
}
