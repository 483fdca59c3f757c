package trident

import "github.com/galestream/gale/trident/internal/plan"

// Shuffle deals the rows out evenly to the tasks of the next steps. Aggregates,
// joins and queries route their rows by themselves, so the methods that
// repartition matter only for spreading slow functions and for PartitionAggregate.
func (s *Stream) Shuffle() *Stream {
	return s.then(callSite(), &plan.Repartition{Partitioning: plan.Shuffle})
}

// PartitionBy sends rows that are equal in some columns to the same task.
func (s *Stream) PartitionBy(columns ...string) *Stream {
	return s.then(callSite(), &plan.Repartition{Partitioning: plan.PartitionBy, By: columns})
}

// Global sends all rows to one task.
func (s *Stream) Global() *Stream {
	return s.then(callSite(), &plan.Repartition{Partitioning: plan.Global})
}

// BatchGlobal sends all rows of a batch to one task, and those of the next batch to another.
func (s *Stream) BatchGlobal() *Stream {
	return s.then(callSite(), &plan.Repartition{Partitioning: plan.BatchGlobal})
}

// Broadcast sends every row to every task, so later steps see it once for each.
// [Stream.StateQueryAll] needs none before it, and would repeat its rows.
func (s *Stream) Broadcast() *Stream {
	return s.then(callSite(), &plan.Repartition{Partitioning: plan.Broadcast})
}

// Name names the bolt that the stream's last step runs in, for Explain and logs.
func (s *Stream) Name(name string) *Stream {
	s.node.SetName(callSite(), name)
	return s
}

// Parallelism sets the number of tasks of the bolt that the stream's last step
// runs in, in place of Config.Parallelism. A bolt that needs all rows keeps its one task.
func (s *Stream) Parallelism(tasks int) *Stream {
	s.node.SetParallelism(callSite(), tasks)
	return s
}
