package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/cluster/internal/process"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/cluster/internal/shim"
)

const recordFile = "slot.json"

// A folder is a supervisor's own, and is locked.
type folder struct {
	path string
	lock *flock.Flock
}

func folderOf(config cluster.Config) (folder, error) {
	if !process.Supported {
		return folder{}, errors.New("a supervisor runs on Linux and macOS only")
	}
	dir, err := config.LocalDir()
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	path := filepath.Join(dir, "supervisor")
	return folder{path, flock.New(filepath.Join(path, "lock"))}, err
}

func (f folder) in(parts ...string) string { return filepath.Join(f.path, filepath.Join(parts...)) }

func (f folder) open() error {
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return err
	}
	if locked, err := f.lock.TryLock(); err != nil || locked {
		return err
	}
	return fmt.Errorf("a supervisor is running on %s; stop it, or give this one a dir of its own", f.path)
}

func (f folder) close() { _ = f.lock.Unlock() } // the lock also goes with the process

// id returns the name that the folder was given when it was first used.
func (f folder) id() (string, error) {
	text, err := os.ReadFile(f.in("id"))
	if id := strings.TrimSpace(string(text)); id != "" {
		if err := registry.CheckName(id); err != nil {
			return "", fmt.Errorf("%s: %w", f.in("id"), err)
		}
		return id, nil
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	id := registry.NewID()[:8]
	return id, os.WriteFile(f.in("id"), []byte(id+"\n"), 0o600)
}

// workers returns those that have a folder, whether or not they run.
func (f folder) workers() (map[workerID]*worker, error) {
	entries, err := os.ReadDir(f.in("workers"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	workers := map[workerID]*worker{}
	for _, entry := range entries {
		p, ok := parseWorkerID(entry.Name())
		if !ok {
			continue
		}
		w := f.worker(p)
		// Without its record, a worker that runs is of no submission, and so is replaced.
		if text, err := os.ReadFile(filepath.Join(w.folder, recordFile)); err == nil && json.Unmarshal(text, &w.record) != nil {
			w.record = record{}
		}
		w.run = shim.Look(w.folder)
		workers[p] = w
	}
	return workers, nil
}

func (f folder) worker(p workerID) *worker {
	return &worker{workerID: p, folder: f.in("workers", p.file()), state: f.in("state", p.file())}
}

// A workerID is one slot of one topology.
type workerID struct {
	topology string
	slot     control.Slot
}

// valid reports whether the id can be part of a path.
func (p workerID) valid() bool {
	id := p.slot.Supervisor()
	return registry.CheckName(p.topology) == nil && registry.CheckName(id) == nil && strings.Trim(string(p.slot[len(id)+1:]), "0123456789") == ""
}

// file returns the name of the worker's folders.
func (p workerID) file() string {
	name := p.topology + "@" + string(p.slot)
	if p.topology != strings.ToLower(p.topology) { // some file systems ignore case
		name += fmt.Sprintf("@%08x", crc32.ChecksumIEEE([]byte(p.topology)))
	}
	return name
}

func parseWorkerID(file string) (workerID, bool) {
	topology, rest, _ := strings.Cut(file, "@")
	slot, _, _ := strings.Cut(rest, "@")
	p := workerID{topology, control.Slot(slot)}
	return p, p.valid() && p.file() == file
}
