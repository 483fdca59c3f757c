//go:build unix

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/galestream/gale/bench/internal/process"
	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/client"
)

// A bench is a running "gale dev", and the programs to run on it.
type bench struct {
	*client.Client
	dir, gale, worker string
	config            cluster.Config
	dev               *child
	// jobs counts the names that have been given out.
	jobs int
}

func start(ctx context.Context, dir string) (_ *bench, err error) {
	b := new(bench)
	if b.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if b.gale, err = process.Build(b.dir, "github.com/galestream/gale/cmd/gale"); err != nil {
		return nil, err
	}
	if b.worker, err = process.Build(b.dir, "github.com/galestream/gale/bench/cluster/worker"); err != nil {
		return nil, err
	}
	if b.dev, err = spawn(context.WithoutCancel(ctx), nil, b.gale, "dev", "--dir", b.in("dev"), "--supervisors", "3"); err != nil {
		return nil, err
	}
	err = await(ctx, func() (err error) {
		b.config, err = cluster.LoadConfig(b.in("dev", "client.yaml"))
		return err
	})
	if err == nil {
		b.Client, err = client.Dial(ctx, b.config)
	}
	if err != nil {
		return nil, errors.Join(err, b.dev.stop())
	}
	return b, nil
}

func (b *bench) stop() error { return errors.Join(b.Close(), b.dev.stop()) }

func (b *bench) in(names ...string) string {
	return filepath.Join(append([]string{b.dir}, names...)...)
}

// newJob returns a name with no state, and a function that removes the state that it gets.
func (b *bench) newJob(ctx context.Context) (name string, drop func() error) {
	b.jobs++
	name = fmt.Sprint("job", b.jobs)
	return name, func() error { return errors.Join(b.Kill(ctx, name, true), os.RemoveAll(b.in("replicas", name))) }
}

// replicas starts workers with no supervisor. They are killed when ctx ends.
func (b *bench) replicas(ctx context.Context, name string, count int, command ...string) ([]*child, error) {
	env := []string{
		"GALE_ETCD=" + b.config.Etcd.Endpoints[0], "GALE_BLOBS=" + b.config.Blobs, "GALE_CREDENTIALS=" + b.config.Credentials,
		"GALE_DIR=" + b.in("replicas"), "GALE_NAME=" + name, fmt.Sprint("GALE_WORKERS=", count),
	}
	children := make([]*child, count)
	for i := range children {
		var err error
		if children[i], err = spawn(ctx, env, command...); err != nil {
			return nil, err
		}
	}
	return children, nil
}

type child struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

// spawn keeps the caller's own cluster, if it has one, out of the environment.
func spawn(ctx context.Context, env []string, command ...string) (*child, error) {
	c := &child{Cmd: exec.CommandContext(ctx, command[0], command[1:]...)}
	c.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GALE_") }), env...)
	c.Stdout, c.Stderr = &c.stdout, &c.stderr
	return c, c.Start()
}

func (c *child) wait() error {
	if err := c.Wait(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(c.Path), err, &c.stderr)
	}
	return nil
}

func (c *child) stop() error {
	_ = c.Process.Signal(syscall.SIGTERM) // if it has ended, wait says how
	return c.wait()
}

// await repeats try until it succeeds, for a few minutes at most.
func await(ctx context.Context, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for ticks := time.Tick(50 * time.Millisecond); ; {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		}
	}
}
