package trident

import "github.com/galestream/gale/state"

// StoreStats returns the counts of the store of a job in one process.
func StoreStats(j *Job) state.Stats { return j.run.Load().store.Stats() }
