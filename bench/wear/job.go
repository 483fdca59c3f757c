package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"time"
)

// A job is gale aggregate, following a topic.
type job struct {
	cmd *exec.Cmd
	url string
}

type row struct {
	Key        string
	Count, Sum int64
}

type page struct {
	Txid   int64
	Rows   []row
	Cursor string
}

// startJob runs the program in dir, and waits until it has opened the topic.
func startJob(ctx context.Context, program, dir, input string, flags []string) (*job, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := free.Addr().String()
	if err := free.Close(); err != nil {
		return nil, err
	}
	cmd := exec.Command(program, "aggregate", "--input", input, "--by", "key", "--sum", "amount", "--state", "state", "--follow", "--http", address)
	cmd.Args = append(cmd.Args, flags...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	j := &job{cmd: cmd, url: "http://" + address}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		_, err := j.get(ctx, "/readyz")
		if err == nil {
			return j, nil
		}
		if ctx.Err() != nil {
			return nil, errors.Join(fmt.Errorf("the job never became ready: %w", err), j.stop())
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (j *job) stop() error { return errors.Join(j.cmd.Process.Signal(os.Interrupt), j.cmd.Wait()) }

func (j *job) get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, j.url+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }() // it has only read
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s: %s", path, response.Status, body)
	}
	return body, err
}

// totals adds up each key's rows, which are several in a table of windows. It also returns their txid.
func (j *job) totals(ctx context.Context, query string) (map[string]row, int64, error) {
	totals := map[string]row{}
	for cursor := ""; ; {
		body, err := j.get(ctx, "/api/tables/aggregate?"+query+cursor)
		if err != nil {
			return nil, 0, err
		}
		var p page
		if err := json.Unmarshal(body, &p); err != nil {
			return nil, 0, err
		}
		for _, r := range p.Rows {
			totals[r.Key] = row{r.Key, totals[r.Key].Count + r.Count, totals[r.Key].Sum + r.Sum}
		}
		if p.Cursor == "" {
			return totals, p.Txid, nil
		}
		cursor = "&cursor=" + p.Cursor
	}
}

// await returns once a key has been counted so many times.
func (j *job) await(ctx context.Context, key string, count int64) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		totals, _, err := j.totals(ctx, "key="+key)
		if err != nil || totals[key].Count >= count {
			return err
		}
		time.Sleep(200 * time.Microsecond)
	}
}
