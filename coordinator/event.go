package coordinator

// Event is something that the Machine is told. Events may come late or twice:
// those of an older attempt, and repeats, are ignored.
type Event interface{ event() }

// Ready says that a reader has something to read.
type Ready struct {
	Attempt Attempt
	Reader  int
}

// Ended says that a bounded reader has nothing more.
type Ended struct {
	Attempt Attempt
	Reader  int
}

// ReadDone answers a Read that gave this reader a limit. Unless it is Eager,
// the reader follows it with Ready or Ended when the time comes.
type ReadDone struct {
	Batch          BatchID
	Reader         int
	Progress       Progress
	Records, Bytes int
}

// Eager reports whether the reader is to be read again without a Ready. A read
// that got nothing is never eager, or an outage would spin out empty batches.
func (r ReadDone) Eager() bool { return r.Progress.More && r.Records > 0 }

// Decoded says that a decoding task has seen its whole part of a batch.
type Decoded struct {
	Batch   BatchID
	Task    int
	Skipped int
	// Runs is filled only for a batch that was read on trial.
	Runs []Run
}

// Prepared says that a stateful task's deltas for a batch are durable.
type Prepared struct {
	Batch       BatchID
	Task        int
	Deltas      []Delta
	DeadLetters int
}

// Committed is the outcome of a Commit. After an error that is not permanent
// the outcome is unknown, and the Machine settles it by repeating the write.
type Committed struct {
	Batch BatchID
	Err   error
}

// NoReader is Failed.Reader when the failure is not a source's.
const NoReader = -1

// Failed says that a task cannot finish its part of an attempt.
type Failed struct {
	Attempt Attempt
	Reader  int
	Err     error
}

// Woke says that the wait of a Backoff is over.
type Woke struct{}

// Drain asks the job to finish the batches in flight and stop.
type Drain struct{}

func (Ready) event()     {}
func (Ended) event()     {}
func (ReadDone) event()  {}
func (Decoded) event()   {}
func (Prepared) event()  {}
func (Committed) event() {}
func (Failed) event()    {}
func (Woke) event()      {}
func (Drain) event()     {}
