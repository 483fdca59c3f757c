package dev

import (
	"bytes"
	"fmt"
	"io"
	"sync"
)

// maxLine is where a line with no end is broken.
const maxLine = 64 << 10

type lockedWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *lockedWriter) Write(text []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(text)
}

// prefixed passes on whole lines, each under its writer's name. It never fails,
// since a daemon must outlive the reader of its output.
type prefixed struct {
	to     io.Writer
	prefix string

	mu   sync.Mutex
	held []byte
}

func (p *prefixed) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for part := range bytes.Lines(text) {
		part, whole := bytes.CutSuffix(part, []byte("\n"))
		p.held = append(p.held, part...)
		if whole || len(p.held) > maxLine {
			fmt.Fprintf(p.to, "%s: %s\n", p.prefix, p.held)
			p.held = p.held[:0]
		}
	}
	return len(text), nil
}
