// Package registry is what a cluster keeps in etcd: the keys, and the JSON records under them.
package registry

import (
	"time"

	"github.com/galestream/gale/core/provider"
)

// Spec is what a topology should be. Nimbus writes it. A topology whose workers
// another scheduler starts has one only once it has been deactivated or killed.
type Spec struct {
	// Submission rises with each submit. A supervisor's worker runs only its own.
	Submission uint64    `json:"submission"`
	Submitted  time.Time `json:"submitted"`
	// Binary is the SHA-256 of the program, in hex. It is empty unless Nimbus runs the topology.
	Binary string   `json:"binary,omitempty"`
	Args   []string `json:"args,omitempty"`
	// Workers is how many are wanted. Zero takes all that come.
	Workers  int               `json:"workers"`
	Settings provider.Settings `json:"settings"`
	Inactive bool              `json:"inactive,omitempty"`
	// Killed has the workers drain and leave.
	Killed bool `json:"killed,omitempty"`
}

// Member is one worker process. It writes the record itself, under its lease.
type Member struct {
	provider.WorkerInfo
	Dir string `json:"dir"`
	// Slot stays the same when a worker is restarted in its place, with its folder.
	Slot string `json:"slot"`
	// Address takes links, and HTTP serves the worker's routes. Both are host:port, with TLS.
	Address string `json:"address"`
	HTTP    string `json:"http"`
	// Version is a digest of the binary and the program's shape.
	Version    string    `json:"version"`
	Submission uint64    `json:"submission,omitempty"`
	Started    time.Time `json:"started"`

	// Waiting is set while the worker is in Next. After is the last epoch that it was in.
	Waiting   bool               `json:"waiting,omitempty"`
	After     uint64             `json:"after,omitempty"`
	Lingering bool               `json:"lingering,omitempty"`
	Condition provider.Condition `json:"condition,omitzero"`
	// Obeyed is the revision of the Spec, if the worker has heard of it and reads no input that it forbids.
	Obeyed int64 `json:"obeyed,omitempty"`
	// Tasks is the program's.
	Tasks map[string]int `json:"tasks,omitempty"`
	// Wanted and Settings are from the worker's own configuration. They apply where there is no Spec's.
	Wanted   int               `json:"wanted,omitempty"`
	Settings provider.Settings `json:"settings,omitzero"`
}

// Epoch is the newest assignment and what has become of it. Workers write it, by compare-and-swap.
type Epoch struct {
	provider.Assignment
	// Slots has each worker's.
	Slots      []string `json:"slots"`
	Version    string   `json:"version"`
	Submission uint64   `json:"submission,omitempty"`
	// Wanted is how many workers were wanted when it began, or zero for all that come.
	Wanted int `json:"wanted,omitempty"`
	// Claim is its right to the topology's state.
	Claim Claim `json:"claim"`
	// Began is by the proposer's clock, and only for show.
	Began time.Time `json:"began,omitzero"`
	// Setbacks counts the epochs just before it that ended at once.
	Setbacks int `json:"setbacks,omitempty"`
	// LastFailure is why the latest epoch that did not drain in good order ended. Later
	// epochs of the same version carry it on.
	LastFailure string `json:"last_failure,omitempty"`

	Draining bool `json:"draining,omitempty"`
	// Finished is set when the input has ended, and with it Stored if the workers used the topology's
	// storage. Without that, another epoch could only do all the work again.
	Finished bool `json:"finished,omitempty"`
	Stored   bool `json:"stored,omitempty"`
	// Ended is why the epoch is over, and Failed is set if that was for good.
	Ended  string `json:"ended,omitempty"`
	Failed bool   `json:"failed,omitempty"`
}

// Verdict is what a program that is run with GALE_CHECK writes to that file, as JSON.
type Verdict struct {
	// Error is why the program is refused. It is empty if the program may run.
	Error string `json:"error,omitempty"`
	// Name, Shape and Tasks are the program's own.
	Name  string         `json:"name,omitempty"`
	Shape string         `json:"shape,omitempty"`
	Tasks map[string]int `json:"tasks,omitempty"`
}
