package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/bench/internal/digest"
	"github.com/galestream/gale/bench/peers/internal/workload"
)

// errWrong is the class of errors for a result that differs from the generator's.
var errWrong = errors.New("wrong result")

// A child is an engine's process. It writes these lines to its standard output:
//
//	ready                     the job is running
//	commit N...               N records in all have just been committed; or one N for each partition
//
// It reads "start" when the clock starts, and "stop" when it has stopped. It then takes no more
// records, finishes with those it has, and writes:
//
//	allocations N RECORDS     Gale's heap allocations between the two
//	positions N...            the offset after the last record that it took from each partition, or 0
//	digest WINDOW ROWS HASH   its result, for each window, unless that is in a topic
//	done
type child struct {
	cmd      *exec.Cmd
	in       io.Writer
	messages chan message
	log      string
	patience time.Duration
	// committed is the count in the last commit.
	committed int64
	// output, if set, reads the result from the topic that the job wrote.
	output func() (digest.Digest, error)
	// close kills the process, and deletes the topics that it made.
	close func() error
}

type message struct {
	at      time.Time
	word    string
	numbers []int64
}

func (b *bench) start(ctx context.Context, t task, e engine, from source) (*child, error) {
	name := fmt.Sprint("run-", time.Now().UnixNano())
	args, err := b.command(ctx, t, e, from, name)
	if err != nil {
		return nil, err
	}
	c := &child{log: filepath.Join(b.work, "logs", t.name+"."+e.name+".log"), patience: b.patience, messages: make(chan message, 1<<16)}
	if err := errors.Join(os.MkdirAll(filepath.Dir(c.log), 0o755),
		os.WriteFile(filepath.Join(b.scratch(), "campaigns.txt"), workload.Campaigns(), 0o644)); err != nil {
		return nil, err
	}
	if t.writesTopic {
		if err := b.broker.Create(ctx, outputOf(name), outputPartitions); err != nil {
			return nil, fmt.Errorf("%w: %w", errInput, err)
		}
		c.output = func() (digest.Digest, error) { return b.broker.readOutput(ctx, outputOf(name)) }
	}
	stderr, err := os.Create(c.log)
	if err != nil {
		return nil, err
	}
	ctx, kill := context.WithCancel(ctx)
	c.cmd = exec.CommandContext(ctx, args[0], args[1:]...)
	c.cmd.Dir, c.cmd.Stderr = b.scratch(), stderr
	in, inErr := c.cmd.StdinPipe()
	out, outErr := c.cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, c.cmd.Start()); err != nil {
		kill()
		return nil, errors.Join(err, stderr.Close())
	}
	go c.listen(out, stderr)
	c.in, c.close = in, func() error {
		kill()
		for range c.messages {
		}
		_ = c.cmd.Wait() // killed, or done
		if e.module == "streams" || t.writesTopic {
			return errors.Join(stderr.Close(), b.broker.drop(name))
		}
		return stderr.Close()
	}
	return c, nil
}

// listen passes messages on with the time of their arrival. What else a JVM prints goes to the log.
func (c *child) listen(out io.Reader, log io.Writer) {
	defer close(c.messages)
	for lines := bufio.NewScanner(out); lines.Scan(); {
		word, rest, _ := strings.Cut(lines.Text(), " ")
		m := message{at: time.Now(), word: word}
		valid := slices.Contains([]string{"ready", "commit", "allocations", "positions", "digest", "done"}, word)
		for field := range strings.FieldsSeq(rest) {
			n, err := strconv.ParseInt(field, 10, 64)
			m.numbers, valid = append(m.numbers, n), valid && err == nil
		}
		if valid {
			c.messages <- m
		} else {
			fmt.Fprintln(log, lines.Text())
		}
	}
}

// next returns the next message, but no commit that adds nothing.
func (c *child) next() (message, error) {
	for timeout := time.After(c.patience); ; {
		select {
		case m, open := <-c.messages:
			if !open {
				return m, fmt.Errorf("it ended without a result; see logs/%s in the work folder", filepath.Base(c.log))
			}
			if m.word != "commit" {
				return m, nil
			}
			if records := lo.Sum(m.numbers); records > c.committed {
				c.committed = records
				return m, nil
			}
		case <-timeout:
			return message{}, fmt.Errorf("no progress for %v, at %d records", c.patience, c.committed)
		}
	}
}

// await skips messages until one of a kind comes.
func (c *child) await(word string) (message, error) {
	for {
		if m, err := c.next(); err != nil || m.word == word {
			return m, err
		}
	}
}

// say writes a line. If the process has ended, next reports that.
func (c *child) say(command string) { fmt.Fprintln(c.in, command) }

// finish stops the engine, and checks its result against the generator's for the records that it took.
func (c *child) finish(in input, r *result) error {
	c.say("stop")
	got, read, claimed := digest.Digest{}, workload.Prefix{}, c.committed
	for {
		m, err := c.next()
		if err != nil {
			return err
		}
		n := m.numbers
		switch m.word {
		case "allocations":
			r.Allocations, r.AllocationRecords = n[0], n[1]
		case "positions":
			read = in.prefix(n)
		case "digest":
			got[n[0]] = digest.Sum{Rows: n[1], Hash: n[2]}
		case "done":
			if read.Records() < max(1, claimed) {
				return fmt.Errorf("%w: it reported %d records as committed, but took %d", errWrong, claimed, read.Records())
			}
			if c.output != nil {
				got, err = c.output()
			}
			if err != nil {
				return err
			}
			return check(got, in, read, r)
		}
	}
}

func check(got digest.Digest, g workload.Generator, read workload.Prefix, r *result) error {
	want, last := g.Want(read)
	if len(want) == 0 {
		return fmt.Errorf("%d records close no window, so nothing can be checked; raise -scale", read.Records())
	}
	if err := got.Check(want, last); err != nil {
		return fmt.Errorf("%w after %d records: %w", errWrong, read.Records(), err)
	}
	r.Read, r.Rows = read.Records(), want.Rows()
	return nil
}
