package multilang

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/galestream/gale/core"
)

// MaxMessageSize is the most bytes that one message may have, in either direction.
const MaxMessageSize = 16 << 20

const (
	defaultTimeout = 30 * time.Second
	defaultMaxHeld = 10_000
)

// A Command says how to run a component's child processes. Only Args is required.
type Command struct {
	// Args is the program and its arguments. No shell reads them.
	Args []string

	// Dir is the child's working folder; by default, that of this process.
	Dir string

	// Env holds "KEY=value" entries that are added to this process's environment. A child inherits
	// no variable that begins with GALE_ or AWS_, but for the region: pass those that it needs here.
	Env []string

	// Conf is added to the handshake's conf, and overrides what Gale puts there.
	Conf map[string]any

	// Timeout is how long a child that owes an answer may send nothing before it
	// counts as hung: 30 s by default. Time for which Gale keeps it waiting does
	// not count.
	Timeout time.Duration

	// MaxHeld is the number of tuples that a bolt's child may have neither acked
	// nor failed before it is given no more: 10,000 by default. A bolt that
	// batches needs room for a whole batch.
	MaxHeld int

	// OnMetric, if set, gets the child's metrics, which are otherwise logged at
	// debug level. It runs on the task's executor, so calls may overlap.
	OnMetric func(task *core.Task, name string, params any)
}

func (c Command) resolve() (Command, error) {
	switch {
	case len(c.Args) == 0:
		return c, errors.New("the setting Command.Args is empty; name the program to run")
	case c.Timeout != 0 && c.Timeout < time.Millisecond:
		return c, fmt.Errorf("the setting Command.Timeout is %v; use a millisecond or more, or 0 for the default", c.Timeout)
	case c.MaxHeld < 0:
		return c, fmt.Errorf("the setting Command.MaxHeld is %d; use a positive value, or 0 for the default", c.MaxHeld)
	}
	c.Timeout = cmp.Or(c.Timeout, defaultTimeout)
	c.MaxHeld = cmp.Or(c.MaxHeld, defaultMaxHeld)
	return c, nil
}

// pulse is the time between heartbeats, and the unit in which silence is counted.
func (c Command) pulse() time.Duration { return min(time.Second, c.Timeout/4) }
