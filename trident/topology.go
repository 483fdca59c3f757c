package trident

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"sync/atomic"

	"github.com/galestream/gale/trident/internal/job"
	"github.com/galestream/gale/trident/internal/plan"
)

// Topology is the description of a job. Build it on one goroutine, before it starts.
type Topology struct {
	plan *plan.Plan
	// tables has those that were built, which Start ties to the job.
	tables map[string]*Table
	// running is set from Start until the job is closed.
	running atomic.Bool
}

// New returns an empty topology. The names of a job, its streams, its tables and
// its sinks are how stored state is found again. They are made of letters, digits
// and the marks "_", "-" and ".".
func New(name string) *Topology {
	return &Topology{plan: plan.New(callSite(), name), tables: map[string]*Table{}}
}

// Err returns all the mistakes made in building so far, one to a line.
func (t *Topology) Err() error { return plan.Check(t.plan) }

// Explain returns the core topology that the job compiles to under a
// configuration: each bolt with its tasks, its inputs and the steps fused into
// it. It reads no input and no state.
func (t *Topology) Explain(config Config) (string, error) {
	compiled, settings, err := t.compile(config)
	if err != nil {
		return "", err
	}
	return plan.Explain(compiled, settings.LocalResources())
}

// compile reports the mistakes in the pipeline and those in the tuning together.
func (t *Topology) compile(config Config) (*plan.Compiled, job.Config, error) {
	compiled, planErr := plan.Compile(t.plan)
	if err := errors.Join(planErr, config.checkTuning()); err != nil {
		return nil, job.Config{}, err
	}
	if config.Finish && !compiled.Bounded() {
		return nil, job.Config{}, errors.New("a job whose input has no end cannot be finished")
	}
	return compiled, config.forJob(), nil
}

// callSite names the line that called its caller.
func callSite() string {
	_, file, line, _ := runtime.Caller(2)
	return fmt.Sprintf("%s:%d", filepath.Base(file), line)
}
