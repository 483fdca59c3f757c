package bucket

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/galestream/gale/internal/failpoint"
)

const (
	// pendingDir holds objects while they are written. No object's name begins with a dot.
	pendingDir = ".pending"
	// A pending file that has not been written to for so long was left by a process that died.
	abandonedAfter = 5 * time.Minute
	// syncEvery bounds what one sync has to write, so that it does not pass for a hang.
	syncEvery = 16 << 20
)

// A folder keeps objects as files, laid out as by gocloud's fileblob. That driver
// cannot be used itself: it syncs nothing, makes files that all can read, and lists
// a folder that it cannot read as empty.
type folder struct {
	root string
	// swept is when pendingDir was last cleared, in Unix seconds.
	swept atomic.Int64
}

func (f *folder) path(key string) string { return filepath.Join(f.root, filepath.FromSlash(key)) }

func (f *folder) Close() error { return nil }

func (f *folder) create(ctx context.Context, key string) (io.WriteCloser, error) {
	pending := f.path(pendingDir)
	file, err := os.CreateTemp(pending, "")
	if errors.Is(err, fs.ErrNotExist) {
		if err = makeDir(pending); err == nil {
			file, err = os.CreateTemp(pending, "")
		}
	}
	if err != nil {
		return nil, err
	}
	if last, now := f.swept.Load(), time.Now().Unix(); now-last >= 60 && f.swept.CompareAndSwap(last, now) {
		sweep(file)
	}
	return &pendingFile{ctx: ctx, folder: f, key: key, file: file}, nil
}

// sweep removes the abandoned files beside a new one, whose time is that of the file
// server's clock. What fails is tried again by the next sweep.
func sweep(fresh *os.File) {
	now, err := fresh.Stat()
	if err != nil {
		return
	}
	dir := filepath.Dir(fresh.Name())
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && now.ModTime().Sub(info.ModTime()) > abandonedAfter {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// makeDir creates dir and its missing parents, durably.
func makeDir(dir string) error {
	err := os.Mkdir(dir, 0o700)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = makeDir(parent); err == nil {
			err = os.Mkdir(dir, 0o700)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(filepath.Dir(dir))
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(syncFile(file), file.Close())
}

func syncFile(file *os.File) error {
	if err := failpoint.Hit("blob sync " + file.Name()); err != nil {
		return err
	}
	return file.Sync()
}

type pendingFile struct {
	ctx      context.Context
	folder   *folder
	key      string
	file     *os.File
	unsynced int
}

func (p *pendingFile) Write(data []byte) (int, error) {
	n, err := p.file.Write(data)
	p.unsynced += n
	if err == nil && p.unsynced >= syncEvery {
		p.unsynced = 0
		err = syncFile(p.file)
	}
	return n, err
}

func (p *pendingFile) Close() error {
	err := context.Cause(p.ctx)
	if err == nil {
		err = syncFile(p.file)
	}
	if err = errors.Join(err, p.file.Close()); err == nil {
		err = p.rename()
	}
	if err != nil {
		_ = os.Remove(p.file.Name()) // or else a sweep will
		return err
	}
	// Any folder on the way may be new, and made by a process that has yet to sync it.
	for dir := p.key; dir != "." && err == nil; {
		progress(p.ctx)
		dir = path.Dir(dir)
		err = syncDir(p.folder.path(dir))
	}
	return err
}

func (p *pendingFile) rename() (err error) {
	target := p.folder.path(p.key)
	// A removal may take away an empty folder at any moment.
	for range 100 {
		if err := context.Cause(p.ctx); err != nil {
			return err
		}
		if err = os.Rename(p.file.Name(), target); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return err
}

func (f *folder) open(_ context.Context, key string) (io.ReadCloser, error) {
	return os.Open(f.path(key))
}

func (f *folder) list(ctx context.Context, prefix string, limit int) (keys []string, _ error) {
	var visit func(dir, prefix string) error
	visit = func(dir, prefix string) error {
		entries, err := os.ReadDir(f.path(dir))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		progress(ctx)
		for _, entry := range entries {
			switch name := entry.Name(); {
			case len(keys) >= limit || ctx.Err() != nil:
				return ctx.Err()
			case !strings.HasPrefix(name, prefix) || name[0] == '.':
			case !entry.IsDir():
				keys = append(keys, dir+name)
			default:
				if err := visit(dir+name+"/", ""); err != nil {
					return err
				}
			}
		}
		return nil
	}
	err := visit(path.Split(prefix))
	return keys, err
}

func (f *folder) remove(_ context.Context, key string) error {
	if err := os.Remove(f.path(key)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Empty folders would pile up and slow down lists.
	for dir := path.Dir(key); dir != "." && syscall.Rmdir(f.path(dir)) == nil; {
		dir = path.Dir(dir)
	}
	return nil
}
