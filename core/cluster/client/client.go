package client

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/cluster/internal/registry"
)

// pollPeriod is how often a call that waits looks at the cluster.
const pollPeriod = 100 * time.Millisecond

// A Client is a connection to a cluster. Its methods may be called from any goroutine.
type Client struct {
	registry *registry.Registry
	config   cluster.Config

	mu sync.Mutex
	// transports has one for each certificate, since topologies with no daemon may have their own.
	transports map[string]*http.Transport
}

// Dial connects to the cluster's etcd. The context is for connecting alone.
func Dial(ctx context.Context, config cluster.Config) (*Client, error) {
	r, err := registry.Open(ctx, config)
	if err != nil {
		return nil, err
	}
	return &Client{registry: r, config: r.Config, transports: map[string]*http.Transport{}}, nil
}

// Close ends the client's connections.
func (c *Client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, transport := range c.transports {
		transport.CloseIdleConnections()
	}
	return c.registry.Close()
}

// briefly bounds one read of etcd.
func (c *Client) briefly(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := c.config.Etcd.ConnectTimeout
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("etcd has not answered for %v", limit))
}

func (c *Client) view(ctx context.Context) (control.View, error) {
	ctx, cancel := c.briefly(ctx)
	defer cancel()
	return control.Read(ctx, c.registry)
}

func (c *Client) find(ctx context.Context, name string) (control.View, control.Topology, error) {
	view, err := c.view(ctx)
	if err != nil {
		return view, control.Topology{}, err
	}
	t, err := view.Find(name)
	return view, t, err
}

// List returns the topologies in order of name, but for killed ones whose workers have gone.
func (c *Client) List(ctx context.Context) ([]Topology, error) {
	all, err := c.described(ctx)
	return slices.DeleteFunc(all, func(t Topology) bool { return t.Status == Killed && len(t.Workers) == 0 }), err
}

// ListAll is [Client.List] with the topologies that are [Killed], and the names that are only [Stored].
func (c *Client) ListAll(ctx context.Context) ([]Topology, error) {
	all, err := c.described(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := c.briefly(ctx)
	defer cancel()
	names, err := c.registry.Stored(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if i, found := slices.BinarySearchFunc(all, name, func(t Topology, name string) int { return strings.Compare(t.Name, name) }); !found {
			all = slices.Insert(all, i, Topology{Name: name, Status: Stored, Detail: "a submission of this name resumes from its state", Workers: []Worker{}})
		}
	}
	return all, nil
}

func (c *Client) described(ctx context.Context) ([]Topology, error) {
	view, err := c.view(ctx)
	if err != nil {
		return nil, err
	}
	return lo.Map(view.Topologies, func(t control.Topology, _ int) Topology { return describe(view, t, time.Now()) }), nil
}

// Topology returns one topology, killed or not.
func (c *Client) Topology(ctx context.Context, name string) (Topology, error) {
	view, t, err := c.find(ctx, name)
	if err != nil {
		return Topology{}, err
	}
	return describe(view, t, time.Now()), nil
}

// Cluster returns the daemons that are alive.
func (c *Client) Cluster(ctx context.Context) (Cluster, error) {
	view, err := c.view(ctx)
	if err != nil {
		return Cluster{}, err
	}
	used := view.Used()
	return Cluster{
		Nimbuses: lo.Map(view.Nimbuses, func(record registry.Record[control.Nimbus], i int) Nimbus {
			n := record.Value
			return Nimbus{Host: n.Host, PID: n.PID, Address: n.Address, Dashboard: n.Dashboard, Leader: i == 0, Started: n.Started}
		}),
		Supervisors: lo.Map(slices.Sorted(maps.Keys(view.Supervisors)), func(id string, _ int) Supervisor {
			s := view.Supervisors[id].Value
			names := lo.FilterMap(view.Topologies, func(t control.Topology, _ int) (string, bool) {
				return t.Name, slices.ContainsFunc(t.Plan.Value.Slots, func(slot control.Slot) bool { return slot.Supervisor() == id })
			})
			return Supervisor{ID: id, Host: s.Host, PID: s.PID, Platform: s.Platform, Slots: s.Slots, Used: used[id], Topologies: names, Started: s.Started}
		}),
	}, nil
}
