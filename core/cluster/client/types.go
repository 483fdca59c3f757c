package client

import (
	"time"

	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/provider"
)

// The kinds of error that callers tell apart, with [errors.Is].
var (
	// ErrNotFound means that the cluster has no topology, worker or table of that name.
	ErrNotFound = control.ErrNotFound
	// ErrRefused means that a request was turned down, and that nothing was changed.
	ErrRefused = control.ErrRefused
)

// A Submission is a program to run as a topology.
type Submission struct {
	// Name is the topology's. One that the cluster has is upgraded, and keeps its state.
	Name string `json:"name"`
	// Binary is the path of the program on this machine.
	Binary string `json:"binary"`
	// Args are given to every worker. Workers run in folders of their own, so a path
	// among them must be absolute, and valid on the machines of Nimbus and the supervisors.
	Args []string `json:"args,omitempty"`
	// Workers is how many processes run it. Zero keeps the number that the topology
	// has, and for a new one means the cluster's default.
	Workers  int               `json:"workers,omitempty"`
	Settings provider.Settings `json:"settings,omitzero"`
}

// A Status is a topology's state in a word.
type Status string

// The states of a topology.
const (
	// Starting: the submission that is wanted has not run yet, or the workers are opening an epoch's tasks.
	Starting Status = "starting"
	// Active: the submission that is wanted runs, and its spouts emit. If it does so on
	// fewer workers than are wanted, the detail says so.
	Active Status = "active"
	// Inactive: as Active, but the spouts have been told not to emit.
	Inactive Status = "inactive"
	// Rebalancing: the workers are draining, or regrouping after one came or went.
	Rebalancing Status = "rebalancing"
	// Restoring: a worker is fetching state.
	Restoring Status = "restoring"
	// Retrying: a batch has failed or a worker has crashed, and is being tried again.
	Retrying Status = "retrying"
	// Stalled: the topology waits for something outside it, such as a source or a free slot.
	Stalled Status = "stalled"
	// Finished: the input has ended.
	Finished Status = "finished"
	// Failed: the program gave up. Supervisors start it again, with back-off.
	Failed Status = "failed"
	// Killed: the topology was killed, and its state is kept.
	Killed Status = "killed"
	// Stored: the name has state, as after a restore, and nothing has been submitted to run on it.
	Stored Status = "stored"
)

// A Topology is what a cluster knows of one topology, as of one instant.
type Topology struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Detail is the cause of the status, or the progress, in a line.
	Detail string `json:"detail,omitempty"`
	// Workers has the processes that are registered and not known to have ended, the
	// leader first. It is never nil.
	Workers []Worker `json:"workers"`
	// Wanted is how many workers there should be. Zero takes all that come.
	Wanted int `json:"wanted_workers"`
	// Epoch rises each time that the workers regroup. It is zero until they first have.
	Epoch uint64 `json:"epoch"`
	// Restarts is how often supervisors have started a worker of this submission again.
	Restarts int `json:"restarts"`
	// Uptime is the seconds since the oldest of the workers started.
	Uptime int64 `json:"uptime_seconds"`

	// Managed is set if Nimbus runs the topology. The workers of any other are started
	// by another scheduler, and it has no submission, binary or arguments.
	Managed bool `json:"managed"`
	// Submission rises with each submit.
	Submission uint64    `json:"submission,omitempty"`
	Submitted  time.Time `json:"submitted,omitzero"`
	// Binary is the program's SHA-256, in hex.
	Binary   string            `json:"binary,omitempty"`
	Args     []string          `json:"args,omitempty"`
	Settings provider.Settings `json:"settings,omitzero"`
}

// A Worker is one live process of a topology.
type Worker struct {
	PID  int    `json:"pid"`
	Host string `json:"host"`
	// Dir is the worker's local state. Nothing is lost with it.
	Dir string `json:"dir"`
	ID  string `json:"id"`
	// Slot names the worker's place, and stays the same when it is restarted there.
	Slot string `json:"slot"`
	// Supervisor is the id of the supervisor that started it, if any did.
	Supervisor string `json:"supervisor,omitempty"`
	// Leader is set on the worker that has the coordinator and the sinks.
	Leader bool `json:"leader"`
	// State is restoring, running, retrying, stalled or finished, or, for a worker
	// that is in no epoch, waiting.
	State    string    `json:"state"`
	Detail   string    `json:"detail,omitempty"`
	Cores    int       `json:"cores"`
	Restarts int       `json:"restarts"`
	Started  time.Time `json:"started"`
	Uptime   int64     `json:"uptime_seconds"`
}

// Cluster is the daemons that are alive. Its slices are never nil.
type Cluster struct {
	// Nimbuses has the leader first, and then the standbys in the order that they would take over.
	Nimbuses    []Nimbus     `json:"nimbuses"`
	Supervisors []Supervisor `json:"supervisors"`
}

// Nimbus describes one Nimbus.
type Nimbus struct {
	Host string `json:"host"`
	PID  int    `json:"pid"`
	// Address is the host:port of its API.
	Address string `json:"address"`
	// Dashboard is the URL of its pages, if it serves them.
	Dashboard string    `json:"dashboard,omitempty"`
	Leader    bool      `json:"leader"`
	Started   time.Time `json:"started"`
}

// Supervisor describes one supervisor.
type Supervisor struct {
	ID   string `json:"id"`
	Host string `json:"host"`
	PID  int    `json:"pid"`
	// Platform is what it can run, as in linux/amd64.
	Platform string `json:"platform"`
	// Slots is how many workers it will run, and Used how many it has been given.
	Slots int `json:"slots"`
	Used  int `json:"used"`
	// Topologies names those that it has workers of, in order.
	Topologies []string  `json:"topologies"`
	Started    time.Time `json:"started"`
}

// LogOptions choose what to read of a topology's logs.
type LogOptions struct {
	// Worker chooses one worker, by its slot or its process id. Empty means all, and
	// if there are several, each line then begins with its worker's slot.
	Worker string `json:"worker,omitempty"`
	// Tail is how many of the last lines of each log to begin with. Zero means all that are kept.
	Tail int `json:"tail,omitempty"`
	// Follow goes on with new lines until the context ends.
	Follow bool `json:"follow,omitempty"`
}
