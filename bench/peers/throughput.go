package main

import (
	"context"
	"errors"

	"github.com/galestream/gale/bench/internal/process"
)

// throughput runs an engine on a full topic until the clock has what it needs.
func (b *bench) throughput(ctx context.Context, t task, e engine, r *result) (err error) {
	topic, err := b.topic(ctx, t.input)
	if err != nil {
		return err
	}
	c, err := b.start(ctx, t, e, source{topic: topic})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	ready, err := c.await("ready")
	if err != nil {
		return err
	}
	k := clock{records: t.input.total(), keys: t.input.keys, warm: b.warm, timed: b.timed, load: b.load, ready: ready.at}
	for k.phase < finished {
		m, err := c.await("commit")
		if err != nil {
			return err
		}
		cpu, cpuErr := process.CPU(c.cmd.Process.Pid)
		brokerCPU, brokerErr := process.CPU(b.broker.pid)
		if err := errors.Join(cpuErr, brokerErr); err != nil {
			return err
		}
		before := k.phase
		k.commit(mark{m.at, c.committed, cpu, brokerCPU})
		if before == warming && k.phase == timing {
			c.say("start")
		}
	}
	if r.PeakRSS, err = process.Memory(c.cmd.Process.Pid, "VmHWM"); err != nil {
		return err
	}
	if k.phase == tooShort {
		r.Status, r.Note = short, "the input ended before the clock could run; raise -scale"
	} else {
		r.Records, r.Seconds, r.Commits = k.end.records-k.begin.records, k.end.at.Sub(k.begin.at).Seconds(), k.commits
		r.CPU, r.BrokerCPU = (k.end.cpu - k.begin.cpu).Seconds(), (k.end.brokerCPU - k.begin.brokerCPU).Seconds()
		r.WarmSeconds = k.begin.at.Sub(k.first.at).Seconds()
	}
	if k.phase == tooSlow {
		r.Status, r.Note = slow, "at this rate it would not load the keys in "+b.load.String()
	}
	return c.finish(t.input, r)
}

// allocations counts Gale's heap allocations while it reads a file, after the first fifth.
func (b *bench) allocations(ctx context.Context, t task, e engine, r *result) (err error) {
	path, err := b.file(t.input)
	if err != nil {
		return err
	}
	c, err := b.start(ctx, t, e, source{file: path})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	for started := false; c.committed < t.input.records; {
		if _, err := c.await("commit"); err != nil {
			return err
		}
		if !started && c.committed >= t.input.records/5 {
			started = true
			c.say("start")
		}
	}
	err = c.finish(t.input, r)
	if r.AllocationRecords == 0 {
		r.Status, r.Note = short, "the input ended before counting began; raise -scale"
	}
	return err
}
