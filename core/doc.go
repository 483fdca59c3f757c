// Package core runs Storm topologies: acyclic graphs of spouts, which bring
// tuples in, and bolts, which process them and emit more.
//
// Declare a graph with a [Builder], check it with [Builder.Build] and run it
// with [Topology.Start] or [Topology.Run].
//
// # Tasks and executors
//
// A task is one instance of a spout or bolt, made by its factory. An executor
// is a goroutine that runs one or more tasks of one component. Every method
// of a task is called on its executor, one at a time, so a task needs no locks.
// [Spout] and [Bolt] have one method each and list the optional ones. A
// [BatchBolt] is also told when it has all its tuples of a batch.
//
// # Delivery
//
// Tuples from one task to another arrive in the order they were emitted,
// across all streams. An emitted tuple is in the receiver's queue at once, and
// the receiver takes all that has gathered as one chunk, so there is nothing to
// flush. Queues are bounded, and a full one holds the sender back.
// [Task.Send] carries messages past the queues, in any direction.
//
// # Tracking
//
// A tuple that a spout emits with an id is the root of a tree, which grows as
// bolts anchor new tuples to it. The spout hears exactly once about each root:
// Ack when every tuple of the tree has been acked, or Fail when one has been
// failed or [Config.MessageTimeout] has passed. Only an abort leaves roots
// unanswered.
//
// # Errors and panics
//
// An error that a running task returns is reported: logged, counted in
// [Job.Stats] and given to [Config.OnError]. If it came from Execute, the input
// is failed. A panic is treated the same way, with its stack, and then the task
// is restarted: the instance is cleaned up, the tuples that it holds are failed,
// and the factory makes another. If that one cannot be opened or prepared,
// the topology is aborted.
//
// # Clusters
//
// With [Config.Cluster] the executors are dealt out to several processes, and all
// of the above holds across them. Values that go to another worker need a [Codec].
// When a worker comes or goes, the [provider.Epoch] ends and every task is made anew.
//
// Delivery is then at least once, and each new spout finds its own place in its source.
// That holds to the very end: if a worker is lost after the last ack, but before the
// cluster has noted that the topology finished, another epoch begins. A spout that
// stores no position then emits all its input again.
package core
