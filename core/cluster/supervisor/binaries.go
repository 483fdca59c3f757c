package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/provider"
)

var hashPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// binaries fetches programs in the background, and keeps them in a folder. One goroutine uses it.
type binaries struct {
	ctx     context.Context
	dir     string
	store   provider.Blobs
	fetches map[string]*fetch
	running sync.WaitGroup
	// fetched receives when a fetch has ended.
	fetched chan struct{}
}

// A fetch has its outcome once done is closed.
type fetch struct {
	done chan struct{}
	file fs.FileInfo
	err  error
}

func (f *fetch) ended() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

func newBinaries(ctx context.Context, dir string, store provider.Blobs) *binaries {
	return &binaries{ctx: ctx, dir: dir, store: store, fetches: map[string]*fetch{}, fetched: make(chan struct{}, 1)}
}

func (b *binaries) wait() { b.running.Wait() }

// get returns the path of a program that has been verified, or nothing while that is under
// way. A failure is returned once, and the next call tries again.
func (b *binaries) get(hash string) (string, error) {
	if !hashPattern.MatchString(hash) {
		return "", fmt.Errorf("the topology's binary, %.80q, is no SHA-256; submit it again", hash)
	}
	path := filepath.Join(b.dir, hash)
	switch f := b.fetches[hash]; {
	case f == nil:
	case !f.ended():
		return "", nil
	case f.err != nil:
		delete(b.fetches, hash)
		return "", f.err
	default:
		if now, err := os.Stat(path); err == nil && os.SameFile(now, f.file) && now.ModTime().Equal(f.file.ModTime()) {
			return path, nil
		}
	}
	f := &fetch{done: make(chan struct{})}
	b.fetches[hash] = f
	b.running.Go(func() {
		f.err = b.download(hash, path)
		if f.err == nil {
			f.file, f.err = os.Stat(path)
		}
		close(f.done)
		select {
		case b.fetched <- struct{}{}:
		default:
		}
	})
	return "", nil
}

// download leaves alone a file that is already right.
func (b *binaries) download(hash, path string) error {
	if file, err := os.Open(path); err == nil && control.CopyVerified(io.Discard, file, hash) == nil {
		return nil
	}
	if err := os.MkdirAll(b.dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o700)
	if err != nil {
		return err
	}
	stored, err := b.store.Open(b.ctx, hash)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("it is not in the blob store; see that all machines have the same one, and submit it again")
	} else if err == nil {
		err = control.CopyVerified(file, stored, hash)
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(fmt.Errorf("fetch the binary %.12s: %w", hash, err), os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}

// keepOnly removes the other programs. What it cannot, the next call does.
func (b *binaries) keepOnly(needed map[string]bool) {
	for hash, f := range b.fetches {
		if !needed[hash] && f.ended() {
			delete(b.fetches, hash)
		}
	}
	entries, _ := os.ReadDir(b.dir)
	for _, entry := range entries {
		if hash := strings.TrimSuffix(entry.Name(), ".new"); !needed[hash] && b.fetches[hash] == nil {
			_ = os.Remove(filepath.Join(b.dir, entry.Name()))
		}
	}
}
