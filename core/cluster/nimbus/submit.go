package nimbus

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/cluster/internal/settings"
)

// submit checks a program and makes it the topology's. It stores nothing before all checks have passed.
func (t *term) submit(ctx context.Context, submit control.Submit, binary io.Reader) (uint64, error) {
	if err := submit.Check(); err != nil {
		return 0, err
	}
	if limit := t.config.Nimbus.MaxBinarySize; submit.Size > int64(limit) {
		return 0, control.Refuse("the binary has %v, and nimbus.max_binary_size is %v", settings.Size(submit.Size), limit)
	}
	// A dry run saves the transfer when there is no room, or when this is a repeat.
	if submission, err := t.commit(submit, ""); err != nil || submission != 0 {
		return submission, err
	}
	select {
	case t.checks <- struct{}{}:
		defer func() { <-t.checks }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	if err := os.MkdirAll(t.daemon.scratch, 0o700); err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp(t.daemon.scratch, "")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }() // a later start removes what is left

	program := filepath.Join(dir, "program")
	hash, err := receive(program, binary, submit.Size)
	if err != nil {
		return 0, fmt.Errorf("receive the binary: %w", err)
	}
	if err := inspect(program); err != nil {
		return 0, err
	}
	if err := t.check(ctx, program, submit); err != nil {
		return 0, err
	}

	t.storing.RLock()
	defer t.storing.RUnlock()
	if err := t.store(ctx, program, hash); err != nil {
		return 0, err
	}
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	return t.commit(submit, hash)
}

func receive(path string, binary io.Reader, size int64) (hash string, _ error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	n, err := io.Copy(io.MultiWriter(file, digest), io.LimitReader(binary, size+1))
	if err = errors.Join(err, file.Close()); err == nil && n != size {
		err = control.Refuse("its size changed while it was sent; submit it again once it is built")
	}
	return hex.EncodeToString(digest.Sum(nil)), err
}

func (t *term) store(ctx context.Context, program, hash string) error {
	binaries := t.etcd.Binaries()
	// Reading it, and not just looking for it, lets a submit mend a copy that is damaged.
	if stored, err := binaries.Open(ctx, hash); err == nil && control.CopyVerified(io.Discard, stored, hash) == nil {
		return nil
	}
	file, err := os.Open(program)
	if err != nil {
		return err
	}
	return errors.Join(binaries.Put(ctx, hash, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	}), file.Close())
}

// commit writes the Spec and the Plan, and returns the submission's number. With no
// hash it writes nothing, and returns a number only if the request was carried out before.
func (t *term) commit(submit control.Submit, hash string) (uint64, error) {
	t.planning.Lock()
	defer t.planning.Unlock()
	for {
		view, err := t.look()
		if err != nil {
			return 0, err
		}
		topology, err := view.Find(submit.Name)
		if err != nil {
			topology.Name, topology.Spec.Key = submit.Name, t.etcd.SpecKey(submit.Name)
			// A Plan is in the view only beside a Spec, which someone may have deleted by hand.
			if topology.Plan, err = registry.Get[control.Plan](t.ctx, t.etcd, control.PlanKey(t.etcd, submit.Name)); err != nil {
				return 0, err
			}
			topology.Plan.Value = control.Plan{}
		}
		old := topology.Spec.Value
		switch {
		case topology.Plan.Value.Request == submit.Request:
			return old.Submission, nil
		case topology.Plan.Value.Drop:
			return 0, control.Refuse("the state of %s is being dropped; submit it when that is done", submit.Name)
		case !topology.Managed() && len(topology.Members) > 0:
			return 0, control.Refuse("%s has workers that another scheduler started; stop them first, or choose another name", submit.Name)
		}
		spec := registry.Spec{
			Submission: old.Submission, Submitted: time.Now(), Binary: cmp.Or(hash, "unchecked"), Args: submit.Args,
			Workers: cmp.Or(submit.Workers, old.Workers, t.config.Topology.Workers, 1), Settings: submit.Settings, Inactive: old.Inactive && !old.Killed,
		}
		number, err := t.renumber(&spec)
		if err != nil {
			return 0, err
		}
		topology.Spec.Value = spec
		topology.Plan.Value.Platform = control.Platform
		topology.Plan.Value.Request = submit.Request
		slots, err := t.fit(view, topology)
		// A topology that is short of slots can still be upgraded.
		if upgrade := old.Binary != "" && !old.Killed && spec.Workers == old.Workers; err != nil && !upgrade {
			return 0, err
		}
		if hash == "" {
			return 0, nil
		}
		topology.Plan.Value.Slots = slots
		done, err := t.rewrite(topology, number)
		if err != nil {
			return 0, err
		} else if done {
			t.daemon.log.Info("accepted", "topology", submit.Name, "submission", spec.Submission, "binary", hash, "slots", slots)
			return spec.Submission, nil
		}
	}
}
