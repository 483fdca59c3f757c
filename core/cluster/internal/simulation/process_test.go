package simulation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/test/memdisk"
	"github.com/galestream/gale/trident"
)

var (
	errMishap = errors.New("a mishap")
	errDead   = errors.New("the process is dead")
	errDisk   = errors.New("the disk has failed")
)

// A machine has a disk, and runs one process after another.
type machine struct {
	world     *world
	name, dir string
	drive     *memdisk.Drive
	process   *process
	starts    int
	diskLost  bool
	// cuts counts the reasons why the cluster cannot reach it.
	cuts int
}

func newMachine(w *world, name string) *machine {
	m := &machine{world: w, name: name, dir: filepath.Join(w.dir, name), process: &process{dead: true}}
	m.drive = memdisk.Attach(m.dir)
	return m
}

func (m *machine) run() {
	for w := m.world; w.life.Err() == nil; backoff.Sleep(w.life, w.upTo(200*time.Millisecond)) {
		m.starts++
		m.process = &process{world: w, machine: m, name: fmt.Sprint(m.name, m.starts), finishes: w.finishing, killed: make(chan struct{})}
		m.process.run()
		if m.diskLost {
			m.diskLost = false
			lo.Must0(os.RemoveAll(m.dir))
		}
	}
}

// A process is one run of the program. Its goroutines cannot be ended from outside, so when it
// is killed, all that it does to the world fails from that instant, and it is then aborted.
type process struct {
	world   *world
	machine *machine
	name    string
	program *program
	// finishes is set if it reads the input to its end and then finishes the job.
	finishes bool
	// job is set while it runs.
	job  *trident.Job
	stop context.CancelFunc

	// epoch is the last that it had a part in.
	epoch uint64

	stopping, dead, diskFailed bool
	killed                     chan struct{}
	frozenUntil                time.Time
}

func (p *process) run() {
	w := p.world
	ctx, stop := context.WithCancel(w.life)
	defer stop()
	p.stop = func() { p.stopping = true; stop() }
	p.machine.drive.Wait = p.useDisk

	p.program = newProgram(p)
	job, err := p.program.topology.Start(ctx, p.config())
	if err == nil {
		p.job = job
		select {
		case <-p.killed:
			time.Sleep(w.upTo(20 * time.Millisecond)) // until the others notice
			job.Abort()
		case <-job.Done():
			if p.finishes && job.Wait() == nil {
				p.linger(ctx)
			}
		}
		p.job, p.stopping = nil, true
		err = errors.Join(job.Close(), job.Wait())
	}
	w.note(p.name, "ended:", err)
	switch {
	case p.dead:
	case p.diskFailed && err != nil && strings.Contains(err.Error(), errDisk.Error()):
	case ctx.Err() != nil && (err == nil || errors.Is(err, coordinator.ErrRetrying) || (job == nil || p.finishes) && errors.Is(err, ctx.Err())):
	case job == nil && errors.Is(err, errNoAnswer): // a sink that is down fails Start
	case ctx.Err() != nil && p.replaced() && strings.Contains(err.Error(), "before it knew whether the job had gone on without it"):
		w.count("zombies stopped before they knew")
	default:
		w.fail("process %s ended by itself: %v", p.name, err)
	}
	p.kill()
}

// linger keeps a finished job open, so that its tables can be read.
func (p *process) linger(ctx context.Context) {
	select {
	case <-p.killed:
	case <-ctx.Done():
	}
}

// config draws the tuning anew at every start.
func (p *process) config() trident.Config {
	w := p.world
	c := trident.Config{
		Dir: p.machine.dir, Parallelism: 1 + w.IntN(3), BatchRows: 2 + w.IntN(30), Memory: lo.Ternary[int64](w.IntN(4) == 0, 1, 0),
		Finish: p.finishes, Retries: 1000, SkipTrial: true, Logger: slog.New(watchman{p}),
	}
	if w.cluster != nil {
		c.Cluster = cluster{p}
		c.Parallelism = p.program.parallelism
	}
	return c
}

func (p *process) useDisk(step string) error {
	err := p.wait(context.Background(), "disk "+step)
	if err == nil && step != "open" && p.world.befalls("disk failed") {
		p.diskFailed, err = true, errDisk
	}
	return err
}

// replaced reports whether the cluster has begun an epoch since the process's last.
func (p *process) replaced() bool { return p.world.cluster != nil && p.epoch < p.world.etcd.epoch }

func (p *process) kill() {
	if !p.dead {
		p.dead = true
		close(p.killed)
	}
}

func (p *process) freeze(d time.Duration) { p.frozenUntil = time.Now().Add(d) }

// wait comes before all that a process does to the world, or learns from it. It is where time passes and faults strike.
func (p *process) wait(ctx context.Context, step string) error {
	w := p.world
	w.trapStep--
	if w.trap != nil && w.trapStep < 0 && !p.dead {
		trap := w.trap
		w.trap = nil
		trap(p)
	}
	for d := w.delay(); !p.dead && (d > 0 || time.Now().Before(p.frozenUntil)); d = 0 {
		if !backoff.Sleep(ctx, max(d, time.Until(p.frozenUntil))) {
			return context.Cause(ctx)
		}
	}
	if p.dead {
		return errDead
	}
	w.step(p.name, step)
	return nil
}
