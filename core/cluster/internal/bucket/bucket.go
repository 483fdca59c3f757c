// Package bucket is the blob store: a shared folder or an S3 bucket.
package bucket

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
)

// chunk is how much is handed to the store, or taken from it, in one step.
const chunk = 128 << 10

var (
	validName   = regexp.MustCompile(`^[\w!-][\w.!-]*(/[\w!-][\w.!-]*)*$`)
	validPrefix = regexp.MustCompile(`^([\w!-][\w.!-]*/?)*$`)
)

// A store's calls may hang whatever their context does. Those that take long call [progress].
type store interface {
	// create begins an object, which Close publishes unless ctx has ended.
	create(ctx context.Context, key string) (io.WriteCloser, error)
	open(ctx context.Context, key string) (io.ReadCloser, error)
	// list returns keys in any order. It may stop once it has limit of them.
	list(ctx context.Context, prefix string, limit int) ([]string, error)
	remove(ctx context.Context, key string) error
	io.Closer
}

// A Bucket is the objects under one prefix. It implements provider.Blobs.
type Bucket struct {
	store   store
	prefix  string
	timeout time.Duration
}

// Open opens an absolute path or an s3:// URL. A call fails once it has made no progress for timeout.
func Open(ctx context.Context, location string, timeout time.Duration) (b Bucket, err error) {
	b.timeout = timeout
	if strings.HasPrefix(location, "s3://") {
		b.store, b.prefix, err = openS3(ctx, location)
	} else {
		b.store = &folder{root: location}
	}
	if err != nil {
		return Bucket{}, fmt.Errorf("open the blob store: %w", err)
	}
	return b, nil
}

// Close releases what b shares with all that came from [Bucket.Under].
func (b Bucket) Close() error { return b.store.Close() }

// Under returns the objects whose names begin with folder and a slash.
func (b Bucket) Under(folder string) Bucket {
	b.prefix += folder + "/"
	return b
}

// call runs an operation on one name.
func (b Bucket) call(ctx context.Context, verb, name string, valid *regexp.Regexp, do func(*watchdog, string) error) error {
	if !valid.MatchString(name) {
		return fmt.Errorf("%q cannot name a blob; use letters, digits and dashes between slashes", name)
	}
	if err := do(watch(ctx, b.timeout), b.prefix+name); err != nil {
		return fmt.Errorf("%s blob %s: %w", verb, b.prefix+name, err)
	}
	return nil
}

// Put stores what write writes, durably, and wholly or not at all.
func (b Bucket) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	return b.call(ctx, "store", name, validName, func(dog *watchdog, key string) error {
		defer dog.stop()
		object, err := acquire(dog, func() (io.WriteCloser, error) { return b.store.create(dog.ctx, key) })
		if err != nil {
			return err
		}
		closing := false
		defer func() {
			if !closing {
				dog.discard(object)
			}
		}()
		buffer := bufio.NewWriterSize(&writer{dog: dog, to: object}, 16<<10)
		if err := write(buffer); err != nil {
			return err
		}
		if err := buffer.Flush(); err != nil {
			return err
		}
		closing = true
		return dog.always(object.Close)
	})
}

// Open fails with [io/fs.ErrNotExist] if there is no such object.
func (b Bucket) Open(ctx context.Context, name string) (content io.ReadCloser, _ error) {
	err := b.call(ctx, "open", name, validName, func(dog *watchdog, key string) error {
		object, err := acquire(dog, func() (io.ReadCloser, error) { return b.store.open(dog.ctx, key) })
		if err != nil {
			dog.stop()
			return err
		}
		content = &reader{dog: dog, from: object}
		return nil
	})
	return content, err
}

// List returns the names that begin with prefix, in order.
func (b Bucket) List(ctx context.Context, prefix string) ([]string, error) {
	return b.list(ctx, prefix, 1<<31-1)
}

// Empty reports whether there are no objects, without listing all of them.
func (b Bucket) Empty(ctx context.Context) (bool, error) {
	names, err := b.list(ctx, "", 1)
	return len(names) == 0, err
}

func (b Bucket) list(ctx context.Context, prefix string, limit int) ([]string, error) {
	var names []string
	err := b.call(ctx, "list", prefix, validPrefix, func(dog *watchdog, prefix string) error {
		defer dog.stop()
		return dog.step(func() (err error) {
			names, err = b.store.list(dog.ctx, prefix, limit)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	for i, key := range names {
		names[i] = strings.TrimPrefix(key, b.prefix)
	}
	slices.Sort(names)
	return names, nil
}

// Delete succeeds also if there is no such object.
func (b Bucket) Delete(ctx context.Context, name string) error {
	return b.call(ctx, "delete", name, validName, func(dog *watchdog, key string) error {
		defer dog.stop()
		return dog.step(func() error { return b.store.remove(dog.ctx, key) })
	})
}
