package core

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/galestream/gale/core/provider"
)

const (
	// NoAckers in [Config.Ackers] turns tracking off: a tuple emitted with an
	// id is acked as soon as the call that emitted it returns.
	NoAckers = -1

	// NoTimeout in [Config.MessageTimeout] lets a tree take any time.
	NoTimeout time.Duration = -1
)

const (
	defaultAckers         = 1
	defaultMessageTimeout = 30 * time.Second
	defaultQueueSize      = 1024
	defaultSampleEvery    = 20
)

// Config holds the settings of one run. The zero value works, and tracks tuples.
type Config struct {
	// Cluster, if set, makes this process one of the topology's workers. The
	// cluster's [provider.Settings] then apply to the fields below that are left at zero.
	Cluster Cluster

	// Ackers is the number of tasks that track tuple trees: by default one for
	// each worker, or [NoAckers].
	Ackers int

	// MessageTimeout is how long a tree may take: 30 s by default, or
	// [NoTimeout]. A tree fails at most a quarter later than that.
	MessageTimeout time.Duration

	// MaxSpoutPending is the number of unanswered roots at which a spout task's
	// Next is no longer called. By default there is no such limit.
	// [Declaration.MaxPending] overrides it.
	MaxSpoutPending int

	// QueueSize is the number of tuples that each bolt executor holds, the one
	// being executed included, before its senders wait: 1024 by default.
	// [Declaration.QueueSize] overrides it. On a cluster the executor holds as many
	// again from each other worker, but no more than about 8 MiB of them.
	QueueSize int

	// MaxTaskParallelism caps the tasks, and so the executors, of every component,
	// to try a large topology on a small machine. By default there is no cap.
	MaxTaskParallelism int

	// SampleEvery is the mean number of tuples for each one that is timed for
	// [Stats]: 20 by default. Counts are always exact.
	SampleEvery int

	// Serialize encodes and decodes every emitted tuple, as if its receivers were
	// in another process. A value without a [Codec] then makes its emit an error.
	Serialize bool

	// Background lets other threads, such as those that answer requests, run ahead
	// of the executors, which keep their share of the cores. It acts only on Linux.
	Background bool

	// Debug logs every emit, with its values and receivers, at level Info.
	Debug bool

	// Logger gets the tasks' errors, at most one a second from each, and is the
	// parent of [Task.Logger]. The default is [slog.Default].
	Logger *slog.Logger

	// OnError, if set, is called with every error and panic that the topology
	// survives. It runs on the failing task's executor, or on the goroutine that
	// called [Task.Report], so calls may overlap.
	OnError func(*TaskError)
}

// with returns c with a cluster's settings in the fields that are zero.
func (c Config) with(s provider.Settings) Config {
	c.Ackers = cmp.Or(c.Ackers, s.Ackers)
	c.MessageTimeout = cmp.Or(c.MessageTimeout, s.MessageTimeout)
	c.MaxSpoutPending = cmp.Or(c.MaxSpoutPending, s.MaxSpoutPending)
	c.QueueSize = cmp.Or(c.QueueSize, s.QueueSize)
	c.MaxTaskParallelism = cmp.Or(c.MaxTaskParallelism, s.MaxTaskParallelism)
	c.SampleEvery = cmp.Or(c.SampleEvery, s.SampleEvery)
	c.Debug = c.Debug || s.Debug
	return c
}

// resolve checks c and fills in its defaults. In the result, zero means none.
func (c Config) resolve() (Config, error) {
	var errs []error
	check := func(ok bool, name string, value any, remedy string) {
		if !ok {
			errs = append(errs, fmt.Errorf("the setting Config.%s is %v; use a positive value, %s", name, value, remedy))
		}
	}
	check(c.Ackers >= NoAckers, "Ackers", c.Ackers, "0 for the default, or NoAckers")
	check(c.MessageTimeout >= NoTimeout, "MessageTimeout", c.MessageTimeout, "0 for the default, or NoTimeout")
	check(c.MaxSpoutPending >= 0, "MaxSpoutPending", c.MaxSpoutPending, "or 0 for no limit")
	check(c.QueueSize >= 0, "QueueSize", c.QueueSize, "or 0 for the default")
	check(c.MaxTaskParallelism >= 0, "MaxTaskParallelism", c.MaxTaskParallelism, "or 0 for no cap")
	check(c.SampleEvery >= 0, "SampleEvery", c.SampleEvery, "or 0 for the default")
	if c.MessageTimeout > 0 && c.MessageTimeout < time.Millisecond {
		errs = append(errs, fmt.Errorf("the setting Config.MessageTimeout is %v, which is under a millisecond; give it a unit, as in 30*time.Second", c.MessageTimeout))
	}

	c.Ackers = max(0, cmp.Or(c.Ackers, defaultAckers))
	c.MessageTimeout = max(0, cmp.Or(c.MessageTimeout, defaultMessageTimeout))
	c.QueueSize = cmp.Or(c.QueueSize, defaultQueueSize)
	c.SampleEvery = min(cmp.Or(c.SampleEvery, defaultSampleEvery), math.MaxInt/2)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c, errors.Join(errs...)
}
