package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/state"
)

// errOutage marks an error of the blob store that may pass.
var errOutage = errors.New("the blob store is failing")

// outage keeps only the cause's text: a reader must not take a broken connection's EOF for the end of an object.
func outage(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %s", errOutage, err.Error())
}

// blobs is the blob store, with its outages told apart from other errors and waited out.
type blobs struct {
	provider.Blobs
	log       *slog.Logger
	sometimes rate.Sometimes
	// patience, if set, is how long an outage is waited out.
	patience time.Duration
	// trouble is the last outage, until a call succeeds.
	trouble atomic.Pointer[error]
}

func newBlobs(store provider.Blobs, log *slog.Logger) *blobs {
	return &blobs{Blobs: store, log: log, sometimes: rate.Sometimes{First: 1, Interval: 10 * time.Second}}
}

// retry repeats try for as long as it meets an outage.
func (b *blobs) retry(ctx context.Context, try func() error) error {
	var since time.Time
	for failures := 0; ; failures++ {
		err := try()
		if ctx.Err() != nil && err != nil {
			return context.Cause(ctx)
		} else if !errors.Is(err, errOutage) {
			b.trouble.Store(nil)
			return err
		}
		since = cmp.Or(since, time.Now())
		if b.patience > 0 && time.Since(since) > b.patience {
			return err
		}
		b.trouble.Store(&err)
		b.sometimes.Do(func() { b.log.Warn("waiting for the blob store", "cause", err) })
		if !backoff.Sleep(ctx, backoff.Doubling(failures, 50*time.Millisecond, 2*time.Second)) {
			return context.Cause(ctx)
		}
	}
}

// put stores what write writes, and returns its size. An error of write's own is not an outage.
func (b *blobs) put(ctx context.Context, name string, write func(io.Writer) error) (size int64, _ error) {
	err := b.retry(ctx, func() error {
		var own error
		err := b.Put(ctx, name, func(w io.Writer) error {
			counted := &blobWriter{w: w}
			own = write(counted)
			size = counted.size
			return own
		})
		if own != nil {
			return own
		}
		return outage(err)
	})
	return size, err
}

type blobWriter struct {
	w    io.Writer
	size int64
}

func (w *blobWriter) Write(p []byte) (int, error) {
	n, err := w.w.Write(p)
	w.size += int64(n)
	return n, outage(err)
}

// read is one try at passing an object to f. It adds the bytes that it reads to done.
func (b *blobs) read(ctx context.Context, name string, done *atomic.Int64, f func(io.Reader) error) error {
	r, err := b.Open(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: the object %s is missing", state.ErrLost, name)
	} else if err != nil {
		return outage(err)
	}
	defer func() { _ = r.Close() }() // all that was read has been checked
	return f(blobReader{r, done})
}

type blobReader struct {
	r    io.Reader
	done *atomic.Int64
}

func (r blobReader) Read(p []byte) (int, error) {
	n, err := r.r.Read(p)
	r.done.Add(int64(n))
	if err == io.EOF { // only the bare value is the end of the object
		return n, err
	}
	return n, outage(err)
}
