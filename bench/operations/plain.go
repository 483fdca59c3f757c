package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/galestream/gale/bench/internal/process"
)

// plainLoop does, without Gale, the part of an operation's work that any program would have to do.
type plainLoop struct {
	does string
	// prepare is called once the job has closed, and returns the loop. Only that is timed.
	prepare func(j *job) (loop func() error, err error)
}

func (o operation) beside(p plainLoop) operation {
	o.plain = p
	return o
}

// measure returns the loop's CPU time.
func (p plainLoop) measure(j *job) (time.Duration, error) {
	loop, err := p.prepare(j)
	if err != nil {
		return 0, fmt.Errorf("preparing its plain loop: %w", err)
	}
	var cost process.Cost
	runtime.GC()
	if err := cost.Add(loop); err != nil {
		return 0, fmt.Errorf("its plain loop: %w", err)
	}
	return cost.CPU, nil
}

var deadlines = plainLoop{does: "Makes and cancels a context with a deadline", prepare: func(j *job) (func() error, error) {
	return func() error {
		parent, stop := context.WithCancel(context.Background())
		defer stop()
		for range j.in.users {
			_, cancel := context.WithTimeout(parent, time.Minute)
			cancel()
		}
		return nil
	}, nil
}}

// writing writes some bytes to one file, a MiB at a time, and syncs it once.
func writing(output func(j *job) ([]byte, error)) plainLoop {
	return plainLoop{does: "Writes and syncs the bytes", prepare: func(j *job) (func() error, error) {
		data, err := output(j)
		write := func(w io.Writer) error {
			for piece := range slices.Chunk(data, 1<<20) {
				if _, err := w.Write(piece); err != nil {
					return err
				}
			}
			return nil
		}
		return func() error { return create(filepath.Join(j.dir, "plain"), write) }, err
	}}
}
