package core

// A Spout is a source of tuples. It may also implement [Opener], [Activator],
// [AckHandler], [FailHandler], [SpoutReceiver], [Deactivator] and [io.Closer].
// Close is called once on every instance that was opened, after its task's
// context is cancelled. No method is ever called from inside an emit.
//
// After a panic, and when an epoch is lost on a cluster, the old instance hears
// Fail for each root that is still pending, with its emits refused, and is closed.
// The new one must find its place in the source again.
type Spout interface {
	// Next emits what the source has ready and returns. Acks, messages and a
	// graceful stop all wait while it runs, so it should not block for long.
	//
	// If it returns nil it is called again: at once if it emitted, and otherwise
	// after a pause that grows from 1 to 50 ms. If it returns [ErrIdle] or
	// [ErrFull] it is not called until the task is woken. If it returns [io.EOF]
	// itself, not wrapped, which it should do without waiting for its acks,
	// the spout has finished, and Next is called again only after a Fail, so that
	// it can replay. Any other error is reported, and Next is retried with
	// back-off.
	Next(out *SpoutCollector) error
}

// SpoutFunc is a function that serves as a [Spout].
type SpoutFunc func(out *SpoutCollector) error

// Next calls f.
func (f SpoutFunc) Next(out *SpoutCollector) error { return f(out) }

// An Opener is a spout that needs setting up. An error fails the start.
type Opener interface {
	Open(task *Task) error
}

// An Activator is a spout that is told when every task of the topology is
// ready, before the first call of Next, and again at each [Job.Activate]. An
// error aborts the topology.
type Activator interface {
	Activate() error
}

// A Deactivator is a spout that is told when Next will not be called again,
// or not until [Job.Activate]. It still gets acks, fails and messages, and may
// emit from them.
type Deactivator interface {
	Deactivate() error
}

// An AckHandler is a spout that is told when the tree of the tuple it emitted
// with id is complete.
type AckHandler interface {
	Ack(id any, out *SpoutCollector) error
}

// A FailHandler is a spout that is told when the tree of the tuple it emitted
// with id has failed or timed out. It may emit the tuple again from Fail.
type FailHandler interface {
	Fail(id any, out *SpoutCollector) error
}

// A SpoutReceiver is a spout that takes messages from [Task.Send]. Like Next,
// Receive may return [io.EOF] to say that the spout has finished.
type SpoutReceiver interface {
	Receive(msg any, out *SpoutCollector) error
}
