package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/bench/internal/process"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

const (
	slidingUsers = 1000
	// visitsPerDay make about 1 MB. A larger scale has more days.
	visitsPerDay  = 24_000
	windowMinutes = 24 * 60
)

// windowCounts has a count for each user and window. Window 0 is the first that covers the epoch.
type windowCounts [slidingUsers][]int32

func newWindowCounts(windows int) *windowCounts {
	counts := new(windowCounts)
	for user := range counts {
		counts[user] = make([]int32, windows)
	}
	return counts
}

// writeSlidingInput adds each visit to each of its windows, one by one.
func writeSlidingInput(t *trial) (*windowCounts, error) {
	const step = 24 * time.Hour / visitsPerDay
	visits := t.scaled(visitsPerDay)
	want := newWindowCounts(int(time.Duration(visits)*step/time.Minute) + windowMinutes)
	random := rand.New(rand.NewPCG(2, 0))
	return want, writeFile(t.path("visits.jsonl"), func(w io.Writer) {
		for i := range visits {
			user := random.IntN(slidingUsers)
			since := time.Duration(i) * step
			fmt.Fprintf(w, `{"time":%d,"user":"%s"}`+"\n", epoch.Add(since).UnixMilli(), userName(user))
			first := int(since / time.Minute)
			for window := first; window < first+windowMinutes; window++ {
				want[user][window]++
			}
		}
	})
}

func sliding(ctx context.Context, t *trial) error {
	want, err := writeSlidingInput(t)
	if err != nil {
		return err
	}
	return t.measureJob(ctx, t.name, jobSpec{Job: "sliding"}, func(io.Reader) error { return want.checkFolder(t.path("output")) })
}

func slidingJob(ctx context.Context, _ jobSpec) (any, error) {
	type timedVisit struct {
		Time time.Time
		User string
	}
	t := trident.New("sliding")
	t.Stream("visits", file.Lines("visits.jsonl"), format.JSON[timedVisit]()).
		EventTime("time", trident.NeverLate).
		GroupBy("user").Window(ops.Sliding(24*time.Hour, time.Minute)).
		PersistentAggregate("days", ops.Count()).
		NewValues().To("folder", file.Folder("output"))
	return nil, finish(ctx, t)
}

func slidingCommand(ctx context.Context, t *trial) error {
	want, err := writeSlidingInput(t)
	if err != nil {
		return err
	}
	gale, err := process.BuildFrom(t.checkout, t.dir, "github.com/galestream/gale/cmd/gale")
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, gale, "aggregate", "--input", "visits.jsonl", "--by", "user",
		"--time", "time", "--window", "24h", "--slide", "1m",
		"--state", "state", "--output", "output", "--memory", fmt.Sprint(budget/mib, "MiB"))
	return t.measure(t.name, cmd, func(printed io.Reader) error {
		return errors.Join(want.checkTable(printed), want.checkFolder(t.path("output")))
	})
}

func (c *windowCounts) checkTable(printed io.Reader) error {
	got := newWindowCounts(len(c[0]))
	if err := got.read(printed); err != nil {
		return err
	}
	return c.compare("the printed table", got)
}

// checkFolder takes the last row of each user and window. The files' names are in the order of their rows.
func (c *windowCounts) checkFolder(dir string) error {
	paths, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	if err != nil {
		return err
	}
	got := newWindowCounts(len(c[0]))
	for _, path := range paths {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(got.read(f), f.Close()); err != nil {
			return err
		}
	}
	return c.compare("the output folder", got)
}

func (c *windowCounts) compare(what string, got *windowCounts) error {
	for user := range c {
		for window, want := range c[user] {
			if got[user][window] != want {
				return fmt.Errorf("%s has %d for user %d in window %d; want %d", what, got[user][window], user, window, want)
			}
		}
	}
	return nil
}

func (c *windowCounts) read(rows io.Reader) error {
	firstStart := epoch.Add(-(windowMinutes - 1) * time.Minute)
	lines := bufio.NewScanner(rows)
	for lines.Scan() {
		line := lines.Bytes()
		user, userErr := strconv.Atoi(valueAfter(line, `"user":"user-`))
		start, startErr := time.Parse(time.RFC3339, valueAfter(line, `"window_start":"`))
		count, countErr := strconv.Atoi(valueAfter(line, `"count":`))
		if err := errors.Join(userErr, startErr, countErr); err != nil {
			return fmt.Errorf("reading %s: %w", line, err)
		}
		window := int(start.Sub(firstStart) / time.Minute)
		if user >= slidingUsers || window < 0 || window >= len(c[user]) || count == 0 {
			return fmt.Errorf("no visit accounts for %s", line)
		}
		c[user][window] = int32(count)
	}
	return lines.Err()
}

// valueAfter cuts a plain value out of a line of JSON. With encoding/json the check would take longer than the job.
func valueAfter(line []byte, prefix string) string {
	_, rest, _ := bytes.Cut(line, []byte(prefix))
	end := bytes.IndexAny(rest, `",}`)
	return string(rest[:max(end, 0)])
}
