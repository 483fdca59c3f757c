package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/cluster/internal/registry"
)

// Submit has Nimbus check a program and run it, and returns once its workers have begun,
// which may be by restoring state. Under a name that the cluster has, the old workers
// drain and the new ones go on from their state. Arguments and settings are the new
// submission's alone, and an inactive topology stays so.
//
// After [ErrRefused] nothing has changed. If the program passes its check and then fails,
// so does Submit, and supervisors go on restarting it until it is killed or submitted again.
func (c *Client) Submit(ctx context.Context, s Submission) error {
	submit := control.Submit{Request: registry.NewID(), Name: s.Name, Args: s.Args, Workers: s.Workers, Settings: s.Settings}
	if err := errors.Join(submit.Check(), checkPaths(s.Args)); err != nil {
		return err
	}
	// Opening comes second, as it would wait for ever on a pipe.
	if info, err := os.Stat(s.Binary); err != nil {
		return control.Refuse("read the program: %v", err)
	} else if !info.Mode().IsRegular() {
		return control.Refuse("%s is not a Gale program: it is not a file; submit what go build makes of your main package", s.Binary)
	}
	file, err := os.Open(s.Binary)
	if err != nil {
		return control.Refuse("read the program: %v", err)
	}
	defer func() { _ = file.Close() }() // it was only read
	if submit.Size, err = file.Seek(0, io.SeekEnd); err != nil {
		return err
	}

	ctx, cancel := c.limit(ctx)
	defer cancel()
	var submission uint64
	err = c.ask(ctx, func(ctx context.Context, nimbus control.API) (err error) {
		submission, err = nimbus.Submit(ctx, submit, io.NewSectionReader(file, 0, submit.Size+1))
		return err
	})
	if err != nil {
		return err
	}
	return c.await(ctx, s.Name, "was accepted", func(t control.Topology, now Topology) (bool, error) {
		switch {
		case now.Submission != submission || now.Status == Killed:
			return false, errors.New("has been killed or submitted again since")
		case now.Status == Failed || now.Status == Retrying && now.Restarts > 1:
			return false, fmt.Errorf("it does not run: %s%s", now.Detail, control.PathAdvice(now.Detail, "a supervisor"))
		}
		return now.Status == Finished || whole(t) && now.Status != Starting && (now.Status != Retrying || trouble(t) == ""), nil
	})
}

// checkPaths refuses an argument that plainly is the relative path of something here.
// A program may open it only after it has joined, which Nimbus's check does not see.
func checkPaths(args []string) error {
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") {
			_, arg, _ = strings.Cut(arg, "=")
		}
		if filepath.IsAbs(arg) {
			continue
		}
		matches, _ := filepath.Glob(arg) // what is no pattern matches nothing
		for _, match := range matches {
			// A bare word may be a field or a topic that happens to name a file.
			if info, err := os.Stat(match); err == nil && (strings.Contains(arg, "/") || info.Mode().IsRegular() && strings.Contains(strings.Trim(arg, ".*?"), ".") || strings.HasPrefix(arg, "*.")) {
				absolute, _ := filepath.Abs(arg) // the folder was just read
				return control.Refuse("the argument %q is a relative path, and workers run in folders of their own; give an absolute path that is valid on all machines, such as %s", arg, absolute)
			}
		}
	}
	return nil
}
