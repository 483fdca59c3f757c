package main

import "github.com/galestream/gale/bench/peers/internal/workload"

// An input is a generator's records, and their layout in a topic.
//
// A topic may hold more than fits on the disk, as copies of its stored partitions that share their files.
// With 2 stored partitions, 3 copies and a stagger of 100, it is:
//
//	partition  files of  first offset  records
//	0          0         0             0, 2, 4, ...
//	1          1         0             1, 3, 5, ...
//	2          0         50            100, 102, ...
//	3          1         50            101, 103, ...
//	4          0         100           200, 202, ...
//	5          1         100           201, 203, ...
//
// Engines read all partitions at once. Without the stagger, each key would come three times in close
// succession, which would spare them two thirds of their cache misses and writes.
type input struct {
	workload.Generator
	// name is shared by tasks that read the same records.
	name string
	// records is the number that are generated and stored.
	records int64
	// keys is the number of records at the start that load the state.
	keys int64
	// copies counts the stored partitions as one. Zero stands for one.
	copies int
	// stagger is the number of records by which each copy starts later than the one before.
	stagger int64
}

// storedPartitions returns the number of partitions that are produced to.
func (in input) storedPartitions() int {
	if in.isKeyed() {
		return workload.OrderPartitions
	}
	return cores
}

func (in input) isKeyed() bool {
	_, keyed := in.Generator.(workload.Keyed)
	return keyed
}

// partitions returns the number of the topic's partitions.
func (in input) partitions() int { return in.storedPartitions() * max(1, in.copies) }

// partitionOf returns the stored partition of record i.
func (in input) partitionOf(i int64) int {
	if keyed, ok := in.Generator.(workload.Keyed); ok {
		return keyed.Partition(i)
	}
	return int(i % int64(cores))
}

func (in input) firstOffset(partition int) int64 {
	stored := in.storedPartitions()
	return int64(partition/stored) * in.stagger / int64(stored)
}

// total returns the number of records in the topic.
func (in input) total() int64 {
	total := in.records * int64(max(1, in.copies))
	for partition := range in.partitions() {
		total -= in.firstOffset(partition)
	}
	return total
}

// prefix returns the records before the given offset of each partition. A file is one partition.
func (in input) prefix(positions []int64) workload.Prefix {
	stored := len(positions) / max(1, in.copies)
	read := make(workload.Prefix, len(positions))
	for partition, position := range positions {
		first := in.firstOffset(partition)
		read[partition] = workload.Span{
			First:   first*int64(stored) + int64(partition%stored),
			Step:    int64(stored),
			Records: max(0, position-first),
		}
	}
	return read
}
