package lines

import (
	"context"
	"fmt"
	"io"
	"runtime"

	"github.com/galestream/gale/coordinator"
)

// In a bounded run each coded file is decoded by a goroutine of its own, ahead of its cursor, and the next
// few files in the queue are begun before their turn. If the stream needs its rows in order, those get only
// as far as their buffers allow. Otherwise the reader takes a chunk from each in turn, and all keep going.

// mostAhead bounds the decoded text that waits for all cursors together.
const mostAhead = 32 << 20

// sideBySide returns how many files are decoded at once.
func sideBySide() int { return min(max(runtime.GOMAXPROCS(0), 2), maxOpen/2) }

// piecesAhead returns how many pieces of each file may wait.
func piecesAhead(budget *coordinator.Budget) int {
	if budget == nil {
		return 1
	}
	bytes := min(mostAhead, budget.Bytes)
	return max(int(bytes)/chunkSize/sideBySide(), 1)
}

// beginAhead begins the turns of the files that follow the first in the queue. It returns how many
// at the front of the queue are now under way.
func (r *reader) beginAhead(ctx context.Context) int {
	front := r.queue[:min(len(r.queue), sideBySide())]
	for i, e := range front {
		if !e.started && e.light && !e.triedAhead && !e.gone && !e.dropped && e.looseLine == 0 {
			e.triedAhead = true
			if err := r.beginTurn(ctx, e); err != nil {
				e.dropCursor() // The failure comes up again in the file's own turn.
			}
		}
		if !e.started || !e.light {
			return i
		}
	}
	return len(front)
}

// passTurn puts the file that has just given a chunk behind the others that are under way, if their order does not matter.
func (r *reader) passTurn(ctx context.Context, e *entry) error {
	if r.follow {
		return nil
	}
	// If that was its last chunk, the file must be stored as read to its end.
	next, err := r.next(ctx)
	if err != nil || next != e {
		return err
	}
	underWay := r.beginAhead(ctx)
	if r.anyOrder && underWay > 1 {
		copy(r.queue, r.queue[1:underWay])
		r.queue[underWay-1] = e
	}
	return nil
}

// readAhead is a decoder that runs in a goroutine.
type readAhead struct {
	pieces chan piece
	stop   chan struct{}
	// at is the cursor's idea of how far the stored file has been read.
	at      *int64
	current piece
}

// piece is some text, and the error that follows it, if any.
type piece struct {
	block *block
	text  []byte
	err   error
	// at is how far the stored file had been read to make it.
	at int64
}

// startReadAhead takes over the reading of raw, and only keeps its offset up to date.
func startReadAhead(raw *rawReader, decode func(io.Reader) io.Reader, pieces int) *readAhead {
	a := &readAhead{pieces: make(chan piece, pieces), stop: make(chan struct{}), at: &raw.at}
	own := *raw
	go a.run(&own, decode(&own))
	return a
}

func (a *readAhead) run(raw *rawReader, text io.Reader) {
	defer close(a.pieces)
	size := int(min(4*raw.end, chunkSize))
	for {
		p := readPiece(text, size)
		p.at = raw.at
		select {
		case a.pieces <- p:
		case <-a.stop:
			return
		}
		if p.err != nil {
			return
		}
		size = chunkSize
	}
}

func readPiece(text io.Reader, size int) (p piece) {
	defer func() {
		if cause := recover(); cause != nil {
			p.err = fmt.Errorf("the file's decoder failed: %v", cause)
		}
	}()
	p.block = newBlock(size)
	n, err := readSome(text, p.block.buf)
	p.text = p.block.buf[:n]
	p.err = err
	return p
}

func (a *readAhead) Read(p []byte) (int, error) {
	for len(a.current.text) == 0 {
		if a.current.err != nil {
			return 0, a.current.err
		}
		a.release()
		a.current = <-a.pieces
		*a.at = a.current.at
	}
	n := copy(p, a.current.text)
	a.current.text = a.current.text[n:]
	return n, nil
}

func (a *readAhead) release() {
	if a.current.block != nil {
		a.current.block.release()
	}
	a.current = piece{}
}

// close returns once the goroutine has let go of the file.
func (a *readAhead) close() {
	close(a.stop)
	a.release()
	for a.current = range a.pieces {
		a.release()
	}
}
