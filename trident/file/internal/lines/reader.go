package lines

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/trident/file/internal/input"
)

// keyBase spells partition keys, which are serial numbers: names change.
const keyBase = 36

func serialOf(key string) (uint64, error) { return strconv.ParseUint(key, keyBase, 64) }

// reader takes files in turns. A turn reads one file to the end that it had when
// the turn began. Apart from a scan, no step costs more for there being more files.
type reader struct {
	source   *source
	patterns input.Patterns
	follow   bool
	skipLost bool
	// temporary is set when no later run goes on from this one.
	temporary bool
	// anyOrder is as in coordinator.Share.
	anyOrder    bool
	piecesAhead int
	// budget bounds the buffers of the followed files that wait for a line's end.
	budget int64
	format batch.Format // may be nil
	log    *slog.Logger
	lag    atomic.Int64

	entries   []*entry // oldest first
	serial    uint64   // the highest key so far
	queue     []*entry // those that may have something to read
	dirty     []*entry // those whose position may differ from the last one reported
	hot       []*entry // those with an open descriptor
	forgotten []*entry // the last few that have left entries, which may not have committed yet

	running     bool // start has returned
	interrupted bool // a Wait was cancelled in the middle of work that is still to be done
	watch
}

func newReader(p input.Patterns, s *source, share coordinator.Share) (*reader, error) {
	r := &reader{
		source: s, patterns: p, follow: s.spec.Follow, skipLost: s.spec.SkipLost, temporary: share.Temporary,
		anyOrder: share.AnyOrder, piecesAhead: piecesAhead(share.Budget),
		format: share.Format, log: cmp.Or(share.Logger, slog.New(slog.DiscardHandler)),
	}
	r.budget = leastBudget
	if share.Budget != nil {
		r.budget = max(share.Budget.Bytes, leastBudget)
	}
	keys := slices.SortedFunc(maps.Keys(share.From), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
	for _, key := range keys {
		pos, err := decodePosition(share.From[key])
		if err == nil {
			if r.serial, err = serialOf(key); err != nil {
				err = errPosition
			}
		}
		if err != nil {
			return nil, input.Refuse("cannot resume %s from stored position %q: %w", s.spec, key, err)
		}
		r.entries = append(r.entries, &entry{
			position: pos, saved: pos, key: key,
			path: filepath.Join(p.Root, pos.name), homePath: filepath.Join(p.Root, cmp.Or(pos.home, pos.name)),
		})
	}
	return r, nil
}

// start matches positions with files. A bounded run also fixes its set of files here.
func (r *reader) start(ctx context.Context) error {
	defer r.measureLag()
	for {
		if err := r.rescan(ctx); err != nil {
			return err
		}
		if !r.doubt && (r.follow || !r.unsettled) {
			break
		}
		if !backoff.Sleep(ctx, max(pollEvery, r.scanGap())) {
			return ctx.Err()
		}
	}
	if !r.follow && len(r.entries) == 0 {
		return r.patterns.All[0].NothingFound()
	}
	r.running = true
	if !r.follow {
		return nil
	}
	// A file with only half a line left must not be listed as behind: no Read would follow to say otherwise.
	_, err := r.next(ctx)
	return err
}

// look reports whether a Read would make progress. A job cancels Wait for every
// batch of its other streams, and a scan cannot resume. So work that was
// interrupted once is then carried through, or a long scan might never end.
func (r *reader) look(ctx context.Context) (bool, error) {
	if r.interrupted {
		ctx = context.WithoutCancel(ctx)
	}
	var e *entry
	err := r.poll(ctx)
	if err == nil {
		e, err = r.next(ctx)
	}
	r.measureLag()
	r.interrupted = err != nil || r.interrupted && r.doubt
	return err == nil && (e != nil || r.moved()), err
}

func (r *reader) Wait(ctx context.Context) error {
	for polls := 0; ; polls++ {
		if ready, err := r.look(ctx); ready || err != nil {
			return err
		}
		if !r.follow && len(r.queue) == 0 {
			return io.EOF
		}
		interval := pollEvery
		if polls >= idleAfter {
			interval = idlePollEvery
		}
		if !backoff.Sleep(ctx, interval) {
			return ctx.Err()
		}
	}
}

func (r *reader) Read(ctx context.Context, limit coordinator.Limit, emit func(*batch.Records)) (coordinator.Progress, error) {
	if err := r.poll(ctx); err != nil {
		return coordinator.Progress{}, err
	}
	for {
		// This runs once more after the limit, so that a file whose last line has
		// been taken is stored as read to its end.
		e, err := r.next(ctx)
		if err != nil {
			return coordinator.Progress{}, err
		}
		if e == nil || limit.Rows <= 0 || limit.Bytes <= 0 {
			r.measureLag()
			return coordinator.Progress{Moved: r.report(), More: len(r.queue) > 0}, nil
		}
		emit(e.cursor.cut(&limit))
		if err := r.passTurn(ctx, e); err != nil {
			return coordinator.Progress{}, err
		}
	}
}

func (r *reader) Close() error {
	for len(r.hot) > 0 {
		r.cool(r.hot[0])
	}
	return nil
}

// next returns the entry whose cursor has a line ready, if there is one.
func (r *reader) next(ctx context.Context) (*entry, error) {
	for len(r.queue) > 0 && !r.doubt {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		e := r.queue[0]
		r.touch(e)
		switch ready, err := r.advance(ctx, e); {
		case errors.Is(err, errChanged):
			e.dropCursor()
			e.suspect, r.doubt = true, true
		case errors.Is(err, errCutOff):
			return nil, cutOff(e.path)
		case err != nil:
			return nil, err
		case ready:
			return e, nil
		default:
			r.queue, e.queued, e.started = r.queue[1:], false, false
			e.caughtUp = true
		}
	}
	return nil, nil
}

func (r *reader) advance(ctx context.Context, e *entry) (bool, error) {
	if e.gone || e.dropped {
		return false, nil
	}
	if !e.started {
		if err := r.beginTurn(ctx, e); err != nil || !e.started {
			return false, err
		}
		if e.looseLine != 0 {
			moved, err := r.revisitLoose(ctx, e)
			if err != nil {
				e.started = false
				return false, err
			}
			if moved {
				return r.advance(ctx, e)
			}
		}
	}
	ready, err := e.cursor.ready(ctx, func() (bool, error) { return r.finished(ctx, e) })
	if errors.Is(err, errContinued) {
		if err := r.revisitLine(ctx, e); err != nil {
			return false, err
		}
		return r.advance(ctx, e)
	}
	if err == nil && !ready {
		r.endTurn(e)
	}
	return ready, err
}

func (r *reader) beginTurn(ctx context.Context, e *entry) error {
	if err := r.warm(e); err != nil {
		return err
	}
	v, err := newView(e.file, e.path, r.format)
	if coordinator.IsPermanent(err) {
		return errChanged // It was readable once, so this is other content.
	}
	if err != nil {
		return err
	}
	if err := v.continues(ctx, &e.position, true); err != nil {
		return err
	}
	if r.follow {
		if err := v.checkStart(e); err != nil {
			return err
		}
		e.note(&v.look)
	}
	if !e.unread {
		return nil
	}
	if c := e.cursor; c != nil && !c.oneTurn && c.ahead == nil && c.raw.check() == nil {
		c.raw.end, c.dry = e.end, false
	} else {
		e.dropCursor()
		if e.cursor, err = r.newCursor(e, v); err != nil {
			return err
		}
	}
	e.started, err = r.lay(ctx, e, v)
	return err
}

func (r *reader) endTurn(e *entry) {
	c := e.cursor
	e.unread = c.unfinished() || len(c.pending()) > 0
	if !e.coded {
		e.size = e.offset
	}
	if r.follow {
		if c.layout != nil && c.skipper == nil && bytes.IndexByte(bytes.TrimLeft(c.pending(), "\r\n"), c.lineEnd) >= 0 {
			e.stall()
		}
		c.rest()
		if c.oneTurn || c.block != nil && len(c.block.buf) > chunkSize && r.buffered() > r.budget {
			e.dropCursor() // its half of a line is read again when the file grows
		}
	} else {
		r.cool(e)
	}
}

func (r *reader) enqueue(e *entry) {
	e.stir()
	if !e.queued {
		r.queue, e.queued = append(r.queue, e), true
	}
}
