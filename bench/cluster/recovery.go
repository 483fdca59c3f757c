//go:build unix

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"syscall"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/bench/internal/process"
	"github.com/galestream/gale/bench/internal/requests"
	"github.com/galestream/gale/core/cluster/client"
)

const crew = 3

func (b *bench) recovery(ctx context.Context, w io.Writer, p plan) error {
	fmt.Fprintf(w, "From SIGKILL of one of %d workers, with its disk deleted, to the commit of a line written after it. The table has up to %d keys.\n\n", crew, p.storedKeys)
	fmt.Fprint(w, "| Lost | Replaced | Seconds (fastest to slowest) |\n|---|---|---|\n")
	for _, supervised := range []bool{true, false} {
		for _, place := range []int{1, 0} {
			runs := make([]process.Cost, p.rounds)
			for i := range runs {
				var err error
				if runs[i].Wall, err = b.lose(ctx, place, supervised, p.storedKeys); err != nil {
					return err
				}
			}
			fmt.Fprintf(w, "| %s | %s | %s |\n", lo.Ternary(place == 0, "the leader", "a follower"),
				lo.Ternary(supervised, "by its supervisor", "no"), spread(process.Spread(runs)))
		}
	}
	return nil
}

// lose has a job of its own, since supervisors back off from a worker that keeps dying.
func (b *bench) lose(ctx context.Context, place int, supervised bool, keys int) (_ time.Duration, err error) {
	rows, input := 3*keys, b.in("input.jsonl")
	want, err := requests.Generate(input, rows, keys)
	if err != nil {
		return 0, err
	}
	name, drop := b.newJob(ctx)
	args := []string{"aggregate", "--input", input, "--by", "user", "--sum", "bytes", "--follow"}
	life, end := context.WithCancel(ctx)
	var replicas []*child
	defer func() {
		err = errors.Join(err, drop())
		end()
		for _, c := range replicas {
			_ = c.Wait() // one was killed, and the table has been checked
		}
	}()
	if supervised {
		err = b.Submit(ctx, client.Submission{Name: name, Binary: b.gale, Args: args, Workers: crew})
	} else {
		replicas, err = b.replicas(life, name, crew, append([]string{b.gale}, args...)...)
	}
	if err == nil {
		err = b.awaitRecords(ctx, name, rows)
	}
	if err != nil {
		return 0, err
	}
	t, err := b.Topology(ctx, name)
	if err != nil || len(t.Workers) != crew {
		return 0, cmp.Or(err, fmt.Errorf("the job has %d workers", len(t.Workers)))
	}

	// The disk goes first, from under a stopped process: a supervisor would start the next on it at once.
	lost := t.Workers[place]
	if err := errors.Join(syscall.Kill(lost.PID, syscall.SIGSTOP), os.RemoveAll(lost.Dir), syscall.Kill(lost.PID, syscall.SIGKILL)); err != nil {
		return 0, err
	}
	killed := time.Now()
	want["late"] = requests.Total{Count: 1, Sum: 7}
	if err := appendLine(input, `{"user":"late","bytes":7}`); err != nil {
		return 0, err
	}
	if err := b.awaitRecords(ctx, name, rows+1); err != nil {
		return 0, err
	}
	return time.Since(killed), b.checkTable(ctx, name, want)
}

func appendLine(path, line string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(f, line)
	return errors.Join(err, f.Close())
}

func (b *bench) awaitRecords(ctx context.Context, name string, records int) error {
	return await(ctx, func() error {
		answer := httptest.NewRecorder()
		b.Routes(name).ServeHTTP(answer, httptest.NewRequestWithContext(ctx, http.MethodGet, "/api/job", nil))
		var status struct{ Records int }
		err := json.Unmarshal(answer.Body.Bytes(), &status)
		return cmp.Or(err, lo.Validate(status.Records >= records, "%s has not committed %d records: %.500s", name, records, answer.Body))
	})
}

func (b *bench) checkTable(ctx context.Context, name string, want map[string]requests.Total) error {
	// A worker that comes back late has the others regroup, which cuts a read short.
	err := await(ctx, func() error {
		out, err := os.Create(b.in("output"))
		if err != nil {
			return err
		}
		_, err = b.Rows(ctx, name, "aggregate", out)
		return errors.Join(err, out.Close())
	})
	if err != nil {
		return err
	}
	return errors.Join(requests.Check(b.in("output"), want), os.Remove(b.in("output")))
}
