// Package control is what Nimbus, the supervisors and their clients share: their
// records in etcd, a view of the cluster at one instant, and Nimbus's API.
package control

import (
	"strconv"
	"strings"
	"time"
)

// A Plan is where a topology's workers run. The leading Nimbus writes it with the Spec,
// and it lasts until a kill has been carried out, so a successor knows what is left to do.
type Plan struct {
	// Slots has the oldest first. There are fewer than wanted while the cluster has no room.
	Slots []Slot `json:"slots"`
	// Platform is what the binary runs on, as in linux/amd64.
	Platform string `json:"platform"`
	// Request is the id of the call that made the submission, by which a repeat of it is known.
	Request string `json:"request"`
	// Drop has the state dropped once the workers have gone.
	Drop bool `json:"drop,omitempty"`
}

// A Slot is a place for one of a topology's workers: a supervisor's id, a dash and a number.
type Slot string

// NewSlot names a topology's nth slot on a supervisor.
func NewSlot(supervisor string, n int) Slot { return Slot(supervisor + "-" + strconv.Itoa(n)) }

// Supervisor returns the id of the supervisor that has the slot.
func (s Slot) Supervisor() string {
	return string(s[:max(strings.LastIndexByte(string(s), '-'), 0)])
}

// Nimbus is a candidate in the election, under its lease.
type Nimbus struct {
	Host      string    `json:"host"`
	PID       int       `json:"pid"`
	Address   string    `json:"address"`
	Dashboard string    `json:"dashboard,omitempty"`
	Started   time.Time `json:"started"`
}

// Supervisor is what a supervisor says of itself, under its lease.
type Supervisor struct {
	// Folder tells a supervisor that was restarted from another that was given its id.
	Folder string `json:"folder"`
	Host   string `json:"host"`
	PID    int    `json:"pid"`
	// Address serves logs over HTTP with TLS.
	Address   string    `json:"address"`
	Platform  string    `json:"platform"`
	Slots     int       `json:"slots"`
	Started   time.Time `json:"started"`
	Processes []Process `json:"processes,omitempty"`
	// Logs has, for each topology, the slots whose logs it keeps.
	Logs map[string][]Slot `json:"logs,omitempty"`
}

// A Process is a slot that a supervisor has been given, or whose worker is still to end.
type Process struct {
	Topology   string `json:"topology"`
	Slot       Slot   `json:"slot"`
	Submission uint64 `json:"submission"`
	// PID is that of the newest run, and Running says whether that goes on.
	PID      int  `json:"pid,omitempty"`
	Running  bool `json:"running,omitempty"`
	Restarts int  `json:"restarts,omitempty"`
	// Trouble is why the last run of this submission ended or did not begin. It is
	// cleared once a later one has held up.
	Trouble string `json:"trouble,omitempty"`
}
