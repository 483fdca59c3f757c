package clustertest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/provider"
)

var blobName = regexp.MustCompile(`^[A-Za-z0-9/-]+$`)

// A store never changes the bytes that it holds.
type store struct {
	checkpoint provider.Entry
	entries    []provider.Entry
	blobs      map[string][]byte
	intercept  func(op, name string, do func() error) error
}

func (s *store) newest() provider.Entry { return lo.LastOr(s.entries, s.checkpoint) }

// An access is the log and the blobs, as one epoch has them.
type access struct {
	cluster *Cluster
	fence   *epoch // nil for the test's own
}

func (a *access) storage() provider.Storage { return provider.Storage{Log: a, Blobs: a} }

// call runs f on the store, through the interceptor. As that may run it late, its
// result is handed over under the lock.
func call[T any](ctx context.Context, a *access, op, name string, f func(*store) (T, error)) (T, error) {
	var none, result T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	c := a.cluster
	do := func() (err error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		result, err = f(&c.store)
		return err
	}
	c.mu.Lock()
	intercept := c.store.intercept
	c.mu.Unlock()
	if intercept == nil || a.fence == nil {
		intercept = func(_, _ string, do func() error) error { return do() }
	}
	if err := intercept(op, name, do); err != nil {
		return none, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return result, nil
}

func (a *access) change(ctx context.Context, op, name string, f func(*store) error) error {
	_, err := call(ctx, a, op, name, func(s *store) (any, error) { return nil, f(s) })
	return err
}

func cloneEntry(e provider.Entry, _ int) provider.Entry {
	return provider.Entry{Number: e.Number, Data: bytes.Clone(e.Data)}
}

func (a *access) Read(ctx context.Context) (provider.Entry, []provider.Entry, error) {
	s, err := call(ctx, a, "read", "", func(s *store) (store, error) {
		return store{checkpoint: cloneEntry(s.checkpoint, 0), entries: lo.Map(s.entries, cloneEntry)}, nil
	})
	return s.checkpoint, s.entries, err
}

// write checks the fence at the instant at which the write lands.
func (a *access) write(ctx context.Context, op string, entry provider.Entry, f func(*store, provider.Entry) error) error {
	if len(entry.Data) > provider.MaxEntry {
		return fmt.Errorf("entry %d has %d bytes, over the limit of %d", entry.Number, len(entry.Data), provider.MaxEntry)
	}
	entry = cloneEntry(entry, 0)
	return a.change(ctx, op, strconv.FormatUint(entry.Number, 10), func(s *store) error {
		if newest := a.cluster.epoch; a.fence != nil && a.fence != newest {
			return fmt.Errorf("%w: epoch %d has begun", provider.ErrEpochEnded, newest.assignment.Epoch)
		}
		return f(s, entry)
	})
}

func (a *access) Append(ctx context.Context, entry provider.Entry) error {
	return a.write(ctx, "append", entry, func(s *store, entry provider.Entry) error {
		switch last := s.newest(); {
		case entry.Number == last.Number+1:
			s.entries = append(s.entries, entry)
		case len(s.entries) == 0 || entry.Number != last.Number || !bytes.Equal(entry.Data, last.Data):
			return fmt.Errorf("entry %d does not follow the last, which is %d", entry.Number, last.Number)
		}
		return nil
	})
}

func (a *access) Checkpoint(ctx context.Context, checkpoint provider.Entry) error {
	return a.write(ctx, "checkpoint", checkpoint, func(s *store, checkpoint provider.Entry) error {
		if low, high := s.checkpoint.Number+1, s.newest().Number+1; checkpoint.Number < low || checkpoint.Number > high {
			return fmt.Errorf("checkpoint %d is not within %d to %d", checkpoint.Number, low, high)
		}
		s.checkpoint = checkpoint
		s.entries = slices.DeleteFunc(s.entries, func(e provider.Entry) bool { return e.Number <= checkpoint.Number })
		return nil
	})
}

func (a *access) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	if !blobName.MatchString(name) {
		return fmt.Errorf("the blob name %q is not made of letters, digits, dashes and slashes", name)
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return a.change(ctx, "put", name, func(s *store) error {
		s.blobs[name] = content.Bytes()
		return nil
	})
}

func (a *access) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	content, err := call(ctx, a, "open", name, func(s *store) ([]byte, error) {
		content, ok := s.blobs[name]
		if !ok {
			return nil, fmt.Errorf("blob %s: %w", name, fs.ErrNotExist)
		}
		return content, nil
	})
	if err != nil {
		return nil, err
	}
	return io.NopCloser(bytes.NewReader(content)), nil
}

func (a *access) List(ctx context.Context, prefix string) ([]string, error) {
	return call(ctx, a, "list", prefix, func(s *store) ([]string, error) {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(s.blobs)), func(name string) bool { return !strings.HasPrefix(name, prefix) }), nil
	})
}

func (a *access) Delete(ctx context.Context, name string) error {
	return a.change(ctx, "delete", name, func(s *store) error {
		delete(s.blobs, name)
		return nil
	})
}
