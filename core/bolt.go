package core

// A Bolt processes tuples. It may also implement [Preparer], [Receiver],
// [Drainer] and [Cleaner].
type Bolt interface {
	// Execute handles one tuple. A bolt declared with [Builder.Bolt] must ack or
	// fail each input, now or in a later call; one declared with
	// [Builder.BasicBolt] need not. An error is reported and fails the input.
	//
	// Tuples that an instance still holds when it panics or is restarted are
	// failed after its Cleanup.
	Execute(in Tuple, out *Collector) error
}

// BoltFunc is a function that serves as a [Bolt].
type BoltFunc func(in Tuple, out *Collector) error

// Execute calls f.
func (f BoltFunc) Execute(in Tuple, out *Collector) error { return f(in, out) }

// A Preparer is a bolt that needs setting up. An error fails the start.
type Preparer interface {
	Prepare(task *Task) error
}

// A Receiver is a bolt that takes messages from [Task.Send]. They are delivered
// between tuples, ahead of all that are queued.
type Receiver interface {
	Receive(msg any, out *Collector) error
}

// A Drainer is a bolt that is told when its input has ended, so that it can let
// go of the tuples it holds: the job cannot end while their trees are pending.
//
// Drain is called once every spout upstream has finished or been stopped, every
// bolt upstream has been drained and has acked or failed its tuples (or a message
// timeout has passed), and this task has executed all that they sent. More may yet
// come, from a replay or a timer, and Drain is then called again. In a graceful
// end it is always called between the last tuple and Cleanup.
type Drainer interface {
	Drain(out *Collector) error
}

// A Cleaner is a bolt that has something to release. Cleanup is called once on
// every instance that was prepared, however the topology ends, after its task's
// context is cancelled. In a graceful end, bolts are cleaned up in topological
// order, and what Cleanup emits is still processed downstream. One that waits
// for something should give up when [Task.JobContext] ends.
type Cleaner interface {
	Cleanup() error
}
