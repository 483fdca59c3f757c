package trident

import (
	"github.com/samber/lo"

	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/plan"
)

// Declared returns what the catalog is told of a topology, so that a test can compare the two without a store.
func Declared(t *Topology) catalog.Pipeline { return plan.Declare(lo.Must(plan.Compile(t.plan))) }

// PeakBytes returns the most that the tasks of a job in one process have held at once, by their own accounting.
func PeakBytes(j *Job) int64 { return j.job.PeakBytes() }

// StoreStats returns the counts of the store of a job in one process.
func StoreStats(j *Job) state.Stats { return j.job.StoreStats() }
