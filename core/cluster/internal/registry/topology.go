package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/core/cluster/internal/settings"
)

// ErrRunning is wrapped by the error of a change that needs a topology to have no workers.
var ErrRunning = errors.New("the topology has live workers")

// CheckName refuses what cannot name a topology. The functions that return keys take that as done.
func CheckName(name string) error { return settings.CheckName(name) }

// SpecKey holds a [Spec].
func (r *Registry) SpecKey(name string) string { return r.Key("topologies", name, "spec") }

// EpochKey holds an [Epoch].
func (r *Registry) EpochKey(name string) string { return r.Key("topologies", name, "epoch") }

// MemberKey holds a [Member]. With an empty id it is the prefix of them all.
func (r *Registry) MemberKey(name, id string) string { return r.Key("topologies", name, "members", id) }

// noMembers is the condition that a topology has no workers.
func (r *Registry) noMembers(name string) clientv3.Cmp {
	return clientv3.Compare(clientv3.CreateRevision(r.MemberKey(name, "")), "=", 0).WithPrefix()
}

// A Topology is all the records of one, as of one revision.
type Topology struct {
	Name     string
	Revision int64
	Spec     Record[Spec]
	Epoch    Record[Epoch]
	// Members has those that registered earlier first.
	Members []Record[Member]
}

// Live returns the members but for those whose slot a later one has taken.
func (t Topology) Live() []Record[Member] {
	newest := map[string]int64{}
	for _, m := range t.Members {
		newest[m.Value.Slot] = m.Created
	}
	return slices.DeleteFunc(slices.Clone(t.Members), func(m Record[Member]) bool { return newest[m.Value.Slot] != m.Created })
}

// Topology reads one topology. That it has no records is no error.
func (r *Registry) Topology(ctx context.Context, name string) (Topology, error) {
	if err := CheckName(name); err != nil {
		return Topology{}, err
	}
	answer, err := r.Range(ctx, r.Key("topologies", name, ""), clientv3.WithPrefix())
	if err != nil {
		return Topology{}, err
	}
	return r.topology(name, answer.Kvs, answer.Header.Revision)
}

// Topologies reads all topologies that have a record, in order of name.
func (r *Registry) Topologies(ctx context.Context) ([]Topology, error) {
	answer, err := r.Range(ctx, r.Key("topologies", ""), clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	return r.topologies(answer.Kvs, answer.Header.Revision)
}

// WatchTopology is [Watch] for one topology.
func (r *Registry) WatchTopology(ctx context.Context, name string, see func(Topology)) error {
	return r.mirror(ctx, r.Key("topologies", name, ""), func(kvs []*mvccpb.KeyValue, revision int64) error {
		t, err := r.topology(name, kvs, revision)
		if err == nil {
			see(t)
		}
		return err
	})
}

func (r *Registry) topologies(kvs []*mvccpb.KeyValue, revision int64) (all []Topology, _ error) {
	byName := map[string][]*mvccpb.KeyValue{}
	for _, kv := range kvs {
		name, _, _ := strings.Cut(strings.TrimPrefix(string(kv.Key), r.Key("topologies", "")), "/")
		byName[name] = append(byName[name], kv)
	}
	for name, kvs := range byName {
		t, err := r.topology(name, kvs, revision)
		if err != nil {
			return nil, err
		}
		all = append(all, t)
	}
	slices.SortFunc(all, func(a, b Topology) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}

func (r *Registry) topology(name string, kvs []*mvccpb.KeyValue, revision int64) (t Topology, err error) {
	t = Topology{Name: name, Revision: revision}
	t.Spec.Key, t.Epoch.Key = r.SpecKey(name), r.EpochKey(name)
	members := r.MemberKey(name, "")
	for _, kv := range kvs {
		switch key := string(kv.Key); {
		case key == t.Spec.Key:
			t.Spec, err = Decode[Spec](kv)
		case key == t.Epoch.Key:
			t.Epoch, err = Decode[Epoch](kv)
		case strings.HasPrefix(key, members):
			var member Record[Member]
			member, err = Decode[Member](kv)
			t.Members = append(t.Members, member)
		}
		if err != nil {
			return Topology{}, err
		}
	}
	slices.SortFunc(t.Members, func(a, b Record[Member]) int { return cmp.Compare(a.Created, b.Created) })
	return t, nil
}

// Remove deletes a topology's Spec and Epoch, and keeps its state. It fails with [ErrRunning].
func (r *Registry) Remove(ctx context.Context, name string) error {
	t, err := r.Topology(ctx, name)
	if err != nil {
		return err
	}
	answer, err := r.Txn(ctx, []clientv3.Cmp{r.noMembers(name), t.Spec.Unchanged()},
		[]clientv3.Op{clientv3.OpDelete(t.Spec.Key), clientv3.OpDelete(t.Epoch.Key)},
		clientv3.OpGet(r.Key("topologies", name, ""), clientv3.WithPrefix(), clientv3.WithCountOnly()))
	if err == nil && !answer.Succeeded && answer.Responses[0].GetResponseRange().Count > 0 {
		return fmt.Errorf("remove %s: %w, or has just been changed", name, ErrRunning)
	}
	return err
}
