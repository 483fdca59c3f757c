package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"time"
)

// restart kills "gale aggregate --follow" as soon as it has committed a whole file, adds lines,
// and times a new process from its start to its first commit.
func (b *bench) restart(ctx context.Context, t task, e engine, r *result) (err error) {
	path, err := b.file(t.input)
	if err != nil {
		return err
	}
	before, err := os.Stat(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.Truncate(path, before.Size())) }()
	if _, err := b.follow(ctx, e, path, t.input.records); err != nil {
		return err
	}
	longer := t.input
	longer.records += max(1, longer.records/100)
	if err := appendLines(path, longer, t.input.records, longer.records); err != nil {
		return err
	}
	took, err := b.follow(ctx, e, path, longer.records-t.input.records)
	if err != nil {
		return err
	}
	args, err := b.aggregate(e, path)
	if err != nil {
		return err
	}
	var last result
	err = b.runToEnd(ctx, args, longer, &last)
	r.Seconds, r.Read, r.Rows = took.Seconds(), last.Read, last.Rows
	return err
}

// follow runs the job until it has committed just so many records in this run, and then sends it SIGKILL.
// It returns the time to the first commit.
func (b *bench) follow(ctx context.Context, e engine, path string, records int64) (first time.Duration, _ error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	address := free.Addr().String()
	args, err := b.aggregate(e, path, "--follow", "--http", address)
	if err := errors.Join(err, free.Close()); err != nil {
		return 0, err
	}
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stderr = &stderr
	began, ended := time.Now(), make(chan struct{})
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		_ = cmd.Wait() // ProcessState says how it ended
		close(ended)
	}()
	defer func() {
		kill()
		<-ended
	}()
	seen, progressed := int64(0), began
	for tick := time.Tick(20 * time.Millisecond); seen < records; {
		select {
		case <-ended:
			return 0, fmt.Errorf("it ended by itself (%v): %s", cmd.ProcessState, &stderr)
		case <-tick:
			if n := committedRecords(address); n > seen {
				seen, progressed, first = n, time.Now(), cmp.Or(first, time.Since(began))
			} else if time.Since(progressed) > b.patience {
				return 0, fmt.Errorf("no progress for %v, at %d records", b.patience, seen)
			}
		}
	}
	if seen != records {
		return 0, fmt.Errorf("%w: it read %d records, of which only %d were new", errWrong, seen, records)
	}
	return first, nil
}

var recordsMetric = regexp.MustCompile(`(?m)^gale_records_total\S* (\S+)`)

// committedRecords returns 0 while the job does not answer.
func committedRecords(address string) int64 {
	response, err := (&http.Client{Timeout: 10 * time.Second}).Get("http://" + address + "/metrics")
	if err != nil {
		return 0
	}
	body, err := io.ReadAll(response.Body)
	match := recordsMetric.FindSubmatch(body)
	if errors.Join(err, response.Body.Close()) != nil || match == nil {
		return 0
	}
	n, _ := strconv.ParseFloat(string(match[1]), 64)
	return int64(n)
}
