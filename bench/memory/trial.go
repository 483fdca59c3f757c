package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/galestream/gale/bench/internal/digest"
	"github.com/galestream/gale/bench/internal/process"
)

// A workload makes its input, and then has the trial measure one process or more.
type workload struct {
	name, about string
	run         func(context.Context, *trial) error
}

var workloads = []workload{
	{"backfill-files", "2.4 million rows of a year in 12 files, 5,000 keys, closed hourly windows to a sink", backfillFiles},
	{"backfill-topic", "the same from a topic with an empty partition", backfillTopic},
	{"backfill-timers", "the same files into a Process with timers", backfillTimers},
	{"expiry", "4 million keys, which have all expired when the job starts again", expiry},
	{"hot-join", "a WindowJoin to a sink, with 3,000 rows of one key on each side", hotJoin},
	{"sliding", "1 MB into windows of a day that slide by a minute, with their new values to a folder", sliding},
	{"sliding-command", "the same through gale aggregate, which also prints the table", slidingCommand},
	{"sketches", "ApproxDistinct of 8 million rows over 5,000 keys", sketches},
	{"long-keys", "200,000 keys of 2 KB", longKeys},
	{"zstd", "16 Kafka batches that each expand a thousandfold, to 120 MB", zstd},
}

var (
	errWrong     = errors.New("wrong result")
	errOverLimit = errors.New("right, but over the limit")
)

// A trial is one workload's turn.
type trial struct {
	settings
	name string
	// dir has the input, the state and the output. Processes run in it.
	dir string
	out io.Writer
	// overLimit is set once a process has reached the limit. The workload's next one still runs.
	overLimit bool
}

func (t *trial) perform(ctx context.Context, w workload) error {
	if err := os.Mkdir(t.dir, 0o755); err != nil {
		return err
	}
	err := w.run(ctx, t)
	if err == nil && t.overLimit {
		err = errOverLimit
	}
	return errors.Join(err, os.RemoveAll(t.dir))
}

func (t *trial) scaled(n int) int { return max(1, int(float64(n)*t.scale)) }

func (t *trial) path(name string) string { return filepath.Join(t.dir, name) }

// A check judges what a process wrote to its standard output.
type check func(printed io.Reader) error

// hasDigest checks a job whose result is a digest.
func hasDigest(want digest.Digest) check {
	return func(printed io.Reader) error {
		var got digest.Digest
		if err := json.NewDecoder(printed).Decode(&got); err != nil {
			return err
		}
		return got.Check(want, math.MaxInt64)
	}
}

// measureJob runs one of the jobs in a child process.
func (t *trial) measureJob(ctx context.Context, label string, spec jobSpec, verify check) error {
	if t.profiles != "" {
		folder, err := filepath.Abs(t.profiles)
		if err != nil {
			return err
		}
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return err
		}
		spec.Profile = filepath.Join(folder, label+".heap.prof")
		defer fmt.Fprintln(os.Stderr, "go tool pprof -top", spec.Profile)
	}
	encoded, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	return t.measure(label, exec.CommandContext(ctx, t.program, childArgument, string(encoded)), verify)
}

// measure runs a process and prints its row of the table.
func (t *trial) measure(label string, cmd *exec.Cmd, verify check) (err error) {
	printed, err := os.Create(t.path("printed"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, printed.Close()) }()
	var logged bytes.Buffer
	cmd.Dir = t.dir
	cmd.Stdout = printed
	cmd.Stderr = &logged
	// These are Go's defaults. Naming them also keeps gale aggregate from tuning the collector.
	cmd.Env = append(os.Environ(), "GOGC=100", "GOMEMLIMIT=off")

	cost, peak, err := process.Watch(cmd, t.capMiB*mib)
	report := func(result string) {
		fmt.Fprintf(t.out, "| %s | %g | %d | %.1f | %.1f | %s |\n", label, t.scale, peak/mib, cost.CPU.Seconds(), cost.Wall.Seconds(), result)
	}
	if errors.Is(err, process.ErrCapped) {
		report(fmt.Sprintf("killed at the cap of %d MiB", t.capMiB))
		return err
	}
	if err != nil {
		report("failed")
		return fmt.Errorf("%w\n%s", err, &logged)
	}
	if err := verify(io.NewSectionReader(printed, 0, math.MaxInt64)); err != nil {
		report("wrong")
		return fmt.Errorf("%w: %w\n%s", errWrong, err, &logged)
	}
	if peak >= t.limitMiB*mib {
		t.overLimit = true
		report(errOverLimit.Error())
		return nil
	}
	report("right")
	return nil
}
