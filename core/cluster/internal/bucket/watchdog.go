package bucket

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"
)

// A watchdog ends a call whose store makes no progress. The time between
// steps is the caller's own, and does not count.
type watchdog struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	timeout  time.Duration
	progress chan struct{}
	// turn keeps the clean-up after an abandoned step from running beside it.
	turn sync.Mutex
}

type watchdogKey struct{}

func watch(ctx context.Context, timeout time.Duration) *watchdog {
	dog := &watchdog{timeout: timeout, progress: make(chan struct{}, 1)}
	dog.ctx, dog.cancel = context.WithCancelCause(context.WithValue(ctx, watchdogKey{}, dog))
	return dog
}

// progress gives the call that ctx belongs to more time.
func progress(ctx context.Context) {
	if dog, ok := ctx.Value(watchdogKey{}).(*watchdog); ok {
		select {
		case dog.progress <- struct{}{}:
		default:
		}
	}
}

func (d *watchdog) stop() { d.cancel(nil) }

// step is always, unless the call has ended.
func (d *watchdog) step(do func() error) error {
	return d.always(func() error {
		if err := context.Cause(d.ctx); err != nil {
			return err
		}
		return do()
	})
}

// always runs do, and abandons it if the call ends first: a system call on a lost
// mount cannot be interrupted. So do must touch no memory of the bucket's user.
func (d *watchdog) always(do func() error) error {
	result := make(chan error, 1)
	go func() {
		d.turn.Lock()
		defer d.turn.Unlock()
		result <- do()
	}()
	timer := time.NewTimer(d.timeout)
	defer timer.Stop()
	for {
		select {
		case err := <-result:
			return err
		case <-d.progress:
			timer.Reset(d.timeout)
		case <-timer.C:
			d.cancel(fmt.Errorf("the blob store made no progress for %v", d.timeout))
			// Another round could take the result of the cancelled step, which does not say why.
			return context.Cause(d.ctx)
		case <-d.ctx.Done():
			return context.Cause(d.ctx)
		}
	}
}

// discard ends the call and closes object, which it waits for unless the call had ended already.
func (d *watchdog) discard(object io.Closer) {
	patience := d.timeout
	if d.ctx.Err() != nil {
		patience = 0
	}
	d.stop()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		d.turn.Lock()
		defer d.turn.Unlock()
		_ = object.Close() // nothing of it is wanted
	}()
	select {
	case <-closed:
	case <-time.After(patience):
	}
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

// acquire is a step that opens something, which is closed if it comes too late.
func acquire[T io.Closer](d *watchdog, open func() (T, error)) (none T, _ error) {
	opened := make(chan T, 1)
	err := d.step(func() error {
		object, err := open()
		if err == nil {
			opened <- object
		}
		return err
	})
	if err == nil {
		return <-opened, nil
	}
	d.discard(closerFunc(func() error {
		if len(opened) > 0 {
			return (<-opened).Close()
		}
		return nil
	}))
	return none, err
}

// A writer passes on copies, a step for each.
type writer struct {
	dog    *watchdog
	to     io.Writer
	buffer []byte
}

func (w *writer) Write(p []byte) (written int, _ error) {
	for written < len(p) {
		// An abandoned step may still be reading the buffer.
		if err := context.Cause(w.dog.ctx); err != nil {
			return written, err
		}
		w.buffer = append(w.buffer[:0], p[written:min(len(p), written+chunk)]...)
		piece := w.buffer
		if err := w.dog.step(func() error { _, err := w.to.Write(piece); return err }); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

// A reader hands out what steps have read into its own buffer.
type reader struct {
	dog            *watchdog
	from           io.ReadCloser
	buffer, unread []byte
	err            error
}

func (r *reader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 && r.err == nil {
		if r.buffer == nil {
			r.buffer = make([]byte, chunk)
		}
		var n int
		var readErr error
		r.err = r.dog.step(func() error { n, readErr = r.from.Read(r.buffer); return nil })
		if r.err == nil {
			r.unread = r.buffer[:n]
			r.err = readErr
		}
	}
	if len(r.unread) == 0 {
		return 0, r.err
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *reader) Close() error {
	r.dog.discard(r.from)
	return nil
}
