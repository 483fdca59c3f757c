package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/galestream/gale/bench/internal/topics"
	"github.com/galestream/gale/bench/peers/internal/workload"
)

// errInput is the class of errors that are no engine's fault.
var errInput = errors.New("preparing the input")

// prepare makes an input, unless it is in use already.
func (b *bench) prepare(name string, create, remove func() error) error {
	if b.prepared[name] == nil {
		if err := create(); err != nil {
			return fmt.Errorf("%w %s: %w", errInput, name, err)
		}
		b.prepared[name] = remove
	}
	return nil
}

// topic returns the name of a topic that holds an input. Every engine finds the broker and the page cache warm.
func (b *bench) topic(ctx context.Context, in input) (string, error) {
	err := b.prepare(in.name, func() error {
		if err := b.needBroker(); err != nil {
			return err
		}
		if !b.broker.Holds(ctx, in.name, in.partitions(), in.total()) {
			log.Print("filling topic ", in.name)
			if err := b.broker.fill(ctx, in); err != nil {
				return err
			}
		}
		return b.broker.Warm(ctx, in.name, int(topics.WarmFetches*min(b.scale, 1)))
	}, func() error { return b.broker.drop(in.name) })
	if err != nil {
		return "", err
	}
	if err := b.broker.settle(in); err != nil {
		return "", fmt.Errorf("%w %s: %w", errInput, in.name, err)
	}
	return in.name, nil
}

// file returns the path of a file that holds an input, one record to a line.
func (b *bench) file(in input) (string, error) {
	path := filepath.Join(b.work, in.name+".jsonl")
	return path, b.prepare(path, func() error {
		if _, err := os.Stat(path); err != nil {
			log.Print("writing ", filepath.Base(path))
			part := path + ".part"
			if err := errors.Join(os.RemoveAll(part), appendLines(part, in, 0, in.records)); err != nil {
				return err
			}
			if err := os.Rename(part, path); err != nil {
				return err
			}
		}
		return settle(path)
	}, func() error { return os.Remove(path) })
}

func appendLines(path string, g workload.Generator, from, to int64) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(f, 1<<20)
	for i := from; i < to && err == nil; i++ {
		_, err = out.Write(append(g.Append(out.AvailableBuffer(), i), '\n'))
	}
	return errors.Join(out.Flush(), f.Close()) // Flush reports a failed write
}

// settle leaves files both on disk and in the page cache, so that no engine pays for either.
func settle(pattern string) error {
	return eachFile(pattern, func(f *os.File) error {
		_, err := io.Copy(io.Discard, f)
		return errors.Join(err, f.Sync())
	})
}

func eachFile(pattern string, do func(*os.File) error) error {
	paths, err := filepath.Glob(pattern)
	for _, path := range paths {
		f, err := os.Open(path)
		if errors.Is(err, os.ErrNotExist) { // of a topic that is being deleted
			continue
		} else if err != nil {
			return err
		}
		if err := errors.Join(do(f), f.Close()); err != nil {
			return err
		}
	}
	return err
}
