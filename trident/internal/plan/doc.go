// Package plan holds a pipeline as data, and turns it into core topologies.
//
// The fluent API adds a [Node] for each step that the user writes. What the step does is a struct, its [Step],
// in one of the files step_*.go. Adding it binds it: the step looks up its columns, notes any mistake at the
// user's line, and describes its output. Then come the passes, each a function that leaves the nodes as they are:
//
//	Check         finds the mistakes that only the whole plan shows                      plan.go, updates.go
//	prune         finds the columns that anything reads, so that no other is decoded     prune.go
//	fuse          groups the nodes into stages, each of which becomes one bolt           fuse.go
//	placeProbes   has the first records of a stream searched for the fields in use       probes.go
//	Lower         makes the operators' specs, and the core topology that runs them       lower.go, topology.go
//
// [Compile] runs all but the last. A plan holds nothing of a running job: the store, the outboxes and the
// meters are the [Runtime] that Lower is given, once in a single process and once for each epoch on a cluster.
//
// # Change streams
//
// An edge has facts, a table's new values, or changes: see [Mode]. A step follows removals unless checkRemovals
// lists it. One that calls the user's code is added with [Node.Apply], which shows it only the additions.
//
// # Adding a step
//
// A step either begins a bolt (boltStep) or runs in the tasks of its input (fusedStep). One that keeps state
// begins a bolt and calls keepTable when it is bound, which is all that the passes, the catalog and the tools for
// stored state need to know of it. [Distinct] is the shortest example.
package plan
