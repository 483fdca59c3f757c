package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/galestream/gale/core/cluster/internal/commitlog"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/provider"
)

// New returns the cluster that config describes. Mistakes in it come out of Join.
func New(config Config) provider.Cluster { return &cluster{config: config} }

// FromEnv returns the cluster that the environment describes, or nil unless GALE_ETCD or
// GALE_WORKER is set. It reads what [ConfigFromEnv] does, and GALE_NAME, which takes the
// place of the topology's own name. Mistakes come out of Join.
//
// Nimbus tries out a submitted program by setting GALE_CHECK. Join then ends the process.
func FromEnv() provider.Cluster {
	if os.Getenv("GALE_WORKER") == "" && os.Getenv("GALE_ETCD") == "" {
		return nil
	}
	c := &cluster{name: os.Getenv("GALE_NAME"), slot: os.Getenv("GALE_SLOT"), verdictFile: os.Getenv("GALE_CHECK")}
	c.config, c.mistake = ConfigFromEnv()
	if text := os.Getenv("GALE_SUBMISSION"); text != "" {
		var err error
		if c.submission, err = strconv.ParseUint(text, 10, 64); err != nil {
			c.mistake = errors.Join(c.mistake, fmt.Errorf("GALE_SUBMISSION is %q; leave it to the supervisor", text))
		}
	}
	return c
}

type cluster struct {
	config  Config
	mistake error
	name    string
	// slot and submission are a supervisor's. Without one, the worker finds a slot itself.
	slot        string
	submission  uint64
	verdictFile string
}

func (c *cluster) Join(ctx context.Context, program provider.Program) (provider.Worker, error) {
	name := cmp.Or(c.name, program.Name)
	r, err := c.open(ctx, name)
	if err == nil {
		err = c.admit(ctx, r, name, program)
	}
	if c.verdictFile != "" {
		os.Exit(c.giveVerdict(program, err))
	}
	var w *worker
	if err == nil {
		w, err = c.start(ctx, r, name, program)
	}
	if err != nil {
		if r != nil {
			_ = r.Close() // the first error is the one that matters
		}
		return nil, err
	}
	return w, nil
}

func (c *cluster) open(ctx context.Context, name string) (*registry.Registry, error) {
	if c.mistake != nil {
		return nil, c.mistake
	}
	if err := registry.CheckName(name); err != nil {
		return nil, fmt.Errorf("%w; rename the topology, or set GALE_NAME", err)
	}
	return registry.Open(ctx, c.config)
}

// admit returns why the program may not run. It writes nothing.
func (c *cluster) admit(ctx context.Context, r *registry.Registry, name string, program provider.Program) error {
	// A check is of a submission that is yet to be, and may revive a topology that was killed.
	if c.verdictFile == "" {
		t, err := r.Topology(ctx, name)
		if err = cmp.Or(err, c.dismissal(t)); err != nil {
			return err
		}
	}
	if err := r.CheckCompaction(ctx); err != nil {
		return err
	}
	claim, err := r.Claim(ctx, name)
	if err != nil || program.Check == nil {
		return err
	}
	var newest provider.Entry
	if claim.Exists() {
		checkpoint, entries, err := commitlog.New(r, name, claim.Value).Read(ctx)
		if err != nil {
			return err
		}
		newest = checkpoint
		if len(entries) > 0 {
			newest = entries[len(entries)-1]
		}
	}
	return program.Check(name, newest.Data)
}

// dismissal returns an error that wraps [provider.ErrKilled] if t has no use for this process.
func (c *cluster) dismissal(t registry.Topology) error {
	switch spec := t.Spec.Value; {
	case spec.Killed:
		return provider.ErrKilled
	case c.submission != 0 && c.submission != spec.Submission:
		return fmt.Errorf("%w, or submitted anew", provider.ErrKilled)
	}
	return nil
}

// giveVerdict returns the process's exit status.
func (c *cluster) giveVerdict(program provider.Program, refusal error) int {
	verdict := registry.Verdict{Name: program.Name, Shape: program.Shape, Tasks: program.Tasks}
	if refusal != nil {
		verdict.Error = cmp.Or(refusal.Error(), "the program refuses to run")
	}
	text, err := json.Marshal(verdict)
	if err == nil {
		err = os.WriteFile(c.verdictFile, text, 0o600)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "write the verdict for GALE_CHECK:", err)
		return 1
	}
	return 0
}
