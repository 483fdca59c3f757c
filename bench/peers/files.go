package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/galestream/gale/bench/internal/digest"
	"github.com/galestream/gale/bench/internal/process"
	"github.com/galestream/gale/bench/peers/internal/workload"
)

// aggregate returns the command line that counts and sums a file, with durable state.
func (b *bench) aggregate(e engine, path string, flags ...string) ([]string, error) {
	gale, err := b.program(e, "cmd/gale")
	return append([]string{gale, "aggregate", "--input", path, "--by", "user", "--sum", "bytes",
		"--state", filepath.Join(b.scratch(), "state")}, flags...), err
}

// wholeFile times "gale aggregate" or the plain loop, as a whole process that prints its table.
func (b *bench) wholeFile(ctx context.Context, t task, e engine, r *result) error {
	if e.name == "gale" {
		return b.aggregateFile(ctx, t, e, r)
	}
	path, fileErr := b.file(t.input)
	loop, buildErr := b.program(e, "bench/plainloop")
	if err := errors.Join(fileErr, buildErr); err != nil {
		return err
	}
	return b.runToEnd(ctx, []string{loop, path}, t.input, r)
}

func (b *bench) spill(ctx context.Context, t task, e engine, r *result) error {
	return b.aggregateFile(ctx, t, e, r, "--memory", "128MiB")
}

func (b *bench) aggregateFile(ctx context.Context, t task, e engine, r *result, flags ...string) error {
	path, fileErr := b.file(t.input)
	args, buildErr := b.aggregate(e, path, flags...)
	if err := errors.Join(fileErr, buildErr); err != nil {
		return err
	}
	return b.runToEnd(ctx, args, t.input, r)
}

// runToEnd measures a process, and checks the table that it prints.
func (b *bench) runToEnd(ctx context.Context, args []string, in input, r *result) (err error) {
	out, err := os.Create(filepath.Join(b.scratch(), "output"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = out, &stderr
	cost, peak, err := process.Watch(cmd, 0)
	if err != nil {
		return fmt.Errorf("%w: %s", err, &stderr)
	}
	r.Records = in.records
	r.Seconds = cost.Wall.Seconds()
	r.CPU = cost.CPU.Seconds()
	r.PeakAnonymous = peak
	return checkTable(out, in, r)
}

func checkTable(printed io.ReadSeeker, in input, r *result) error {
	if _, err := printed.Seek(0, io.SeekStart); err != nil {
		return err
	}
	got := digest.Digest{}
	for decoder := json.NewDecoder(printed); ; {
		var row struct {
			User       string
			Count, Sum int64
		}
		if err := decoder.Decode(&row); errors.Is(err, io.EOF) {
			return check(got, in, workload.Prefix{{Step: 1, Records: in.records}}, r)
		} else if err != nil {
			return fmt.Errorf("%w: %w", errWrong, err)
		}
		got.Add(0, row.User, row.Count, row.Sum)
	}
}
