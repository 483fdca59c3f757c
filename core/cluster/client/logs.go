package client

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/internal/suggest"
)

// Logs writes what a topology's workers have written to standard output and standard error,
// including workers that have crashed or been killed. If a supervisor is down, it writes the
// other logs and then fails. When it follows, it waits for such a supervisor, takes in
// new workers, and returns nil when ctx ends or the topology is dropped.
func (c *Client) Logs(ctx context.Context, name string, options LogOptions, w io.Writer) error {
	view, t, err := c.find(ctx, name)
	switch {
	case err != nil:
		return err
	case options.Tail < 0:
		return control.Refuse("a tail of %d lines is none; give 1 or more, or 0 for all", options.Tail)
	case !t.Managed():
		return control.Refuse("another scheduler starts the workers of %s, and has their logs", name)
	}
	slots := slotsWithLogs(view, t)
	if options.Worker != "" {
		slot, err := chooseSlot(t, slots, options.Worker)
		if err != nil {
			return err
		}
		slots = []control.Slot{slot}
	}
	out := &logOutput{client: c, name: name, options: options, w: w, label: len(slots) > 1}
	if options.Follow {
		return out.follow(ctx, slots)
	}
	var errs []error
	for _, slot := range slots {
		log, err := out.open(ctx, view, slot, options.Tail)
		if err == nil {
			err = out.copyLines(slot, log)
		}
		if out.failed != nil {
			return out.failed
		} else if !errors.Is(err, ErrNotFound) { // a worker that has just been placed has no log yet
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// slotsWithLogs returns the topology's slots, and those that it once had on live supervisors.
func slotsWithLogs(view control.View, t control.Topology) []control.Slot {
	slots := slices.Clone(t.Plan.Value.Slots)
	for s := range maps.Values(view.Supervisors) {
		slots = append(slots, s.Value.Logs[t.Name]...)
	}
	slices.Sort(slots)
	return slices.Compact(slots)
}

func chooseSlot(t control.Topology, slots []control.Slot, worker string) (control.Slot, error) {
	matches := lo.Filter(slots, func(slot control.Slot, _ int) bool {
		member, alive := t.Member(slot)
		return string(slot) == worker || alive && strconv.Itoa(member.Value.PID) == worker ||
			slices.ContainsFunc(t.Processes, func(p control.Process) bool { return p.Slot == slot && strconv.Itoa(p.PID) == worker })
	})
	switch len(matches) {
	case 0:
		worker = worker[:min(len(worker), 80)]
		names := lo.Map(slots, func(slot control.Slot, _ int) string { return string(slot) })
		return "", control.NotFound("%s has no worker with the slot or process id %q%s", t.Name, worker, suggest.Hint(worker, names))
	case 1:
		return matches[0], nil
	}
	return "", control.Refuse("workers on several machines have the process id %s; choose one of the slots %v", worker, matches)
}

// A logOutput merges logs by whole lines.
type logOutput struct {
	client  *Client
	name    string
	options LogOptions

	mu     sync.Mutex
	w      io.Writer
	label  bool
	failed error
}

// open asks a slot's supervisor for its log.
func (o *logOutput) open(ctx context.Context, view control.View, slot control.Slot, tail int) (io.ReadCloser, error) {
	supervisor := view.Supervisors[slot.Supervisor()]
	if !supervisor.Exists() {
		return nil, fmt.Errorf("the log of worker %s cannot be read while supervisor %s is down", slot, slot.Supervisor())
	}
	transport, err := o.client.transport(ctx, o.name)
	if err != nil {
		return nil, err
	}
	query := url.Values{"topology": {o.name}, "slot": {string(slot)}, "tail": {strconv.Itoa(tail)}, "follow": {strconv.FormatBool(o.options.Follow)}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+supervisor.Value.Address+"/log?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	answer, err := o.client.whileRegistered(transport, request, supervisor.Key)
	if err != nil {
		return nil, fmt.Errorf("ask supervisor %s for the log of worker %s: %w", slot.Supervisor(), slot, err)
	} else if answer.StatusCode != http.StatusOK {
		return nil, errorOf(o.name, answer)
	}
	return answer.Body, nil
}

// copyLines closes the log. It breaks only a line that is longer than its buffer, and only among other logs.
func (o *logOutput) copyLines(slot control.Slot, log io.ReadCloser) error {
	defer func() { _ = log.Close() }() // it was only read
	for lines := bufio.NewReaderSize(log, 64<<10); ; {
		line, err := lines.ReadSlice('\n')
		if len(line) > 0 {
			if err := o.write(slot, line); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return fmt.Errorf("the log of worker %s was cut short: %w", slot, err)
		}
	}
}

func (o *logOutput) write(slot control.Slot, line []byte) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.label {
		line = fmt.Appendf(nil, "%s | %s\n", slot, bytes.TrimSuffix(line, []byte{'\n'}))
	}
	if o.failed == nil {
		_, o.failed = o.w.Write(line)
	}
	return o.failed
}

// follow keeps a copy going for each slot. One that was broken off goes on at the log's end, and says so.
func (o *logOutput) follow(ctx context.Context, slots []control.Slot) error {
	ctx, cancel := context.WithCancel(ctx)
	var copies sync.WaitGroup
	defer copies.Wait()
	defer cancel()
	const atEnd = -1
	first := slices.Clone(slots)
	busy := map[control.Slot]bool{}
	begun := map[control.Slot]bool{}
	for {
		view, err := control.Read(ctx, o.client.registry)
		if err != nil {
			return control.UnlessEnded(ctx, err)
		}
		t, _ := view.Find(o.name)
		if !t.Exists() {
			return nil
		}
		if o.options.Worker == "" {
			slots = slotsWithLogs(view, t)
		}
		o.mu.Lock()
		o.label = o.label || len(slots) > 1
		for _, slot := range slots {
			if busy[slot] || !slices.Contains(view.Supervisors[slot.Supervisor()].Value.Logs[o.name], slot) {
				continue
			}
			tail := 0
			if begun[slot] {
				tail = atEnd
			} else if slices.Contains(first, slot) {
				tail = o.options.Tail
			}
			busy[slot] = true
			copies.Go(func() {
				log, err := o.open(ctx, view, slot, tail)
				if err == nil {
					if tail == atEnd {
						_ = o.write(slot, []byte("--- the supervisor was out of reach, so lines may be missing here\n")) // failed has it
					}
					_ = o.copyLines(slot, log) // it is taken up again
				}
				o.mu.Lock()
				defer o.mu.Unlock()
				busy[slot], begun[slot] = false, begun[slot] || err == nil
			})
		}
		failed := o.failed
		o.mu.Unlock()
		if failed != nil || !backoff.Sleep(ctx, 5*pollPeriod) {
			return failed
		}
	}
}
