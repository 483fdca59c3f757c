package registry

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/core/cluster/internal/bucket"
	"github.com/galestream/gale/core/provider"
)

// ErrLostLog is wrapped by the error for a topology that has blobs, but no record of them in etcd.
var ErrLostLog = errors.New("the blob store has state that etcd knows nothing of")

// A Claim is the right to write a topology's state. The stored one is the log's fence: it
// changes only when an epoch begins, a tool takes the storage or the state is dropped.
type Claim struct {
	// State is part of the names of the state's blobs. A drop changes it.
	State string `json:"state"`
	// Epoch is the highest there has been. It outlives the Epoch record.
	Epoch uint64 `json:"epoch"`
	// Token tells this claim from every other.
	Token string `json:"token"`
	// Dropped is set from a drop until the next claim. Blobs of earlier states may remain.
	Dropped bool `json:"dropped,omitempty"`
}

// Next returns a claim that supersedes c.
func (c Claim) Next() Claim { return Claim{State: c.State, Epoch: c.Epoch, Token: NewID()} }

// NewID returns 80 random bits as letters and digits.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }

func (r *Registry) stateKey(name, part string) string { return r.Key("state", name, part) }

// ClaimKey holds the [Claim] in force.
func (r *Registry) ClaimKey(name string) string { return r.stateKey(name, "claim") }

// LogPrefix begins the keys of a topology's log.
func (r *Registry) LogPrefix(name string) string { return r.stateKey(name, "log/") }

// LastKey holds the number of the log's last entry. It exists from the first claim on,
// so that a log that was deleted cannot pass for an empty one.
func (r *Registry) LastKey(name string) string { return r.stateKey(name, "last") }

// ClaimOps are the steps that put next in the place of old, provided that it is Unchanged.
func (r *Registry) ClaimOps(name string, old Record[Claim], next Claim) []clientv3.Op {
	ops := []clientv3.Op{OpPut(old.Key, next)}
	if !old.Exists() || next.Dropped {
		ops = append(ops, OpPut(r.LastKey(name), 0))
	}
	return ops
}

func (r *Registry) states(name string) bucket.Bucket {
	return r.blobs.Under("state/" + foldCase(name))
}

// Blobs returns the objects of the state that claim is to.
func (r *Registry) Blobs(name string, claim Claim) provider.Blobs {
	return r.states(name).Under(claim.State)
}

// Claim reads the claim in force. If there is none it has a new State, and is not stored yet:
// the caller stores its Next if it is Unchanged. It fails with [ErrLostLog].
func (r *Registry) Claim(ctx context.Context, name string) (Record[Claim], error) {
	if err := CheckName(name); err != nil {
		return Record[Claim]{}, err
	}
	claim, err := Get[Claim](ctx, r, r.ClaimKey(name))
	if err != nil || claim.Exists() {
		return claim, err
	}
	empty, err := r.states(name).Empty(ctx)
	if err != nil {
		return claim, err
	}
	// Blobs are written only after their claim, so it is looked for once more.
	if claim, err = Get[Claim](ctx, r, claim.Key); err != nil || claim.Exists() {
		return claim, err
	}
	if !empty {
		return claim, fmt.Errorf("topology %s: %w. If this is the right etcd and root, restore etcd from a backup; or, to start from nothing, run gale kill --drop-state %[1]s", name, ErrLostLog)
	}
	claim.Value.State = NewID()
	return claim, nil
}

// Stored returns the names whose logs have an entry, in order.
func (r *Registry) Stored(ctx context.Context) (names []string, _ error) {
	prefix := r.Key("state", "")
	keys, err := r.Range(ctx, prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return nil, err
	}
	for _, kv := range keys.Kvs {
		if name, _, _ := strings.Cut(strings.TrimPrefix(string(kv.Key), prefix), "/"); strings.HasPrefix(string(kv.Key), r.LogPrefix(name)) {
			names = append(names, name)
		}
	}
	return slices.Sorted(slices.Values(slices.Compact(names))), nil
}

// Drop deletes a topology's log and blobs, and fences whoever may still be writing. It fails with
// [ErrRunning]. The state goes in one step; blobs that an interruption leaves are deleted by
// the next drop or start. One small key stays, so that a zombie's late blob is not taken for lost state.
func (r *Registry) Drop(ctx context.Context, name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	_, err := r.Seize(ctx, name, func() (Record[Claim], Claim, error) {
		old, err := Get[Claim](ctx, r, r.ClaimKey(name))
		return old, Claim{State: NewID(), Epoch: old.Value.Epoch, Token: NewID(), Dropped: true}, err
	}, clientv3.OpDelete(r.LogPrefix(name), clientv3.WithPrefix()))
	if err == nil {
		err = r.Sweep(ctx, name)
	}
	if err != nil {
		return fmt.Errorf("drop the state of %s: %w", name, err)
	}
	return nil
}

// Seize replaces the claim, together with other steps, unless the topology has workers.
func (r *Registry) Seize(ctx context.Context, name string, propose func() (old Record[Claim], next Claim, _ error), also ...clientv3.Op) (Claim, error) {
	for {
		old, next, err := propose()
		if err != nil {
			return Claim{}, err
		}
		answer, err := r.Txn(ctx, []clientv3.Cmp{r.noMembers(name), old.Unchanged()}, append(r.ClaimOps(name, old, next), also...),
			clientv3.OpGet(r.MemberKey(name, ""), clientv3.WithPrefix(), clientv3.WithCountOnly()))
		if err != nil || answer.Succeeded {
			return next, err
		}
		if answer.Responses[0].GetResponseRange().Count > 0 {
			return Claim{}, fmt.Errorf("%w; kill it first", ErrRunning)
		}
	}
}

// Sweep deletes the blobs of a topology's dropped states.
func (r *Registry) Sweep(ctx context.Context, name string) error {
	states := r.states(name)
	objects, err := states.List(ctx, "")
	if err != nil {
		return err
	}
	// Being read after the list, the claim is to the newest state that the list can hold.
	claim, err := Get[Claim](ctx, r, r.ClaimKey(name))
	if err != nil || !claim.Exists() {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, object := range objects {
		if !strings.HasPrefix(object, claim.Value.State+"/") {
			group.Go(func() error { return states.Delete(ctx, object) })
		}
	}
	return group.Wait()
}
