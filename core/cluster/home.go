package cluster

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"

	"github.com/gofrs/flock"
	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/core/cluster/internal/registry"
)

// slotFile is hidden, so that the folder still counts as empty for a store.
const slotFile = ".slot"

// A home is a worker's folder, and the slot that goes with it.
type home struct {
	dir, slot string
	// lock is nil for a folder that a supervisor gave.
	lock *flock.Flock
}

// findHome takes a supervisor's folder as it is, or else the first free one of NAME/0, NAME/1 and so on.
func (c *cluster) findHome(config Config, name string) (*home, error) {
	base, err := config.LocalDir()
	if err != nil {
		return nil, err
	}
	if c.slot != "" {
		return &home{dir: base, slot: c.slot}, os.MkdirAll(base, 0o700)
	}
	base = filepath.Join(base, name)
	if err := os.MkdirAll(base, 0o700); err != nil {
		return nil, err
	}
	for number := 0; ; number++ {
		h := &home{dir: filepath.Join(base, strconv.Itoa(number))}
		// The lock lies beside the folder, which the worker is free to clear.
		h.lock = flock.New(h.dir+".lock", flock.SetPermissions(0o600))
		if locked, err := h.lock.TryLock(); err != nil {
			return nil, err
		} else if !locked {
			continue
		}
		if err := h.readSlot(); err != nil {
			return nil, errors.Join(err, h.Close())
		}
		return h, nil
	}
}

func (h *home) readSlot() error {
	text, err := os.ReadFile(filepath.Join(h.dir, slotFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	h.slot = string(text)
	if registry.CheckName(h.slot) == nil {
		return nil
	}
	return h.newSlot()
}

// newSlot needs no sync: a slot that is lost costs a restore, and nothing else.
func (h *home) newSlot() error {
	h.slot = registry.NewID()
	if err := os.MkdirAll(h.dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(h.dir, slotFile), []byte(h.slot), 0o600)
}

func (h *home) Close() error {
	if h.lock == nil {
		return nil
	}
	return h.lock.Close()
}

var binaryDigest = sync.OnceValues(func() (string, error) {
	// On Linux this is the running program even after its file has been replaced.
	path := "/proc/self/exe"
	var err error
	if runtime.GOOS != "linux" {
		if path, err = os.Executable(); err != nil {
			return "", err
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	digest := xxh3.New()
	_, err = io.Copy(digest, file)
	return fmt.Sprintf("%016x", digest.Sum64()), errors.Join(err, file.Close())
})

// versionOf tells programs apart that must not share an epoch.
func versionOf(shape string) (string, error) {
	binary, err := binaryDigest()
	if err != nil {
		return "", fmt.Errorf("read this program's own binary: %w", err)
	}
	return fmt.Sprintf("%s-%016x", binary, xxh3.HashString(shape)), nil
}
