package core

// An outbox is where one executor waits for room in other executors' queues.
type outbox struct {
	job   *Job
	room  bell
	debts []debt
	busy  *stopwatch // nil for a spout
	// ahead is a tree that the executor's next tuple is in, or zero. That tree cannot finish before
	// the tuple is acked, so acks for it are held until then, and go as one.
	ahead rootID
	held  ackEvent

	_ [cacheLine]byte // it is used for every tuple, and must not share a line with another executor's
}

// A debt is an item that was put into a full queue and is not yet admitted.
type debt struct {
	to     TaskID
	ticket ticket
}

func newOutbox(j *Job) *outbox { return &outbox{job: j, room: newBell()} }

// clear reports whether there are no debts. If there are, room will ring.
func (o *outbox) clear() bool {
	for len(o.debts) > 0 {
		last := len(o.debts) - 1
		if d := o.debts[last]; !o.job.transport.admitted(d.to, d.ticket, o.room) {
			return false
		}
		o.debts = o.debts[:last]
	}
	return true
}

// wait blocks until there are no debts, or the topology is aborted.
func (o *outbox) wait() error {
	for !o.clear() {
		if !o.busy.await(o.job, o.room) {
			return ErrStopped
		}
	}
	return nil
}

// tellAcker sends an event to the acker of its tree.
func (o *outbox) tellAcker(e ackEvent) {
	if e.kind == eventAck && e.root == o.held.root {
		e.xor, o.held = e.xor^o.held.xor, ackEvent{}
	}
	if e.kind == eventAck && e.root == o.ahead && o.held.root == 0 {
		o.held = e
		return
	}
	o.sendAck(e)
}

// releaseAck is called after each tuple. It sends what is held, unless the next tuple is in the same tree.
func (o *outbox) releaseAck() {
	if e := o.held; e.root != 0 && e.root != o.ahead {
		o.held = ackEvent{}
		o.sendAck(e)
	}
}

func (o *outbox) sendAck(e ackEvent) {
	j := o.job
	to := TaskID(j.topology.tasks + 1 + int(uint64(e.root)%uint64(j.config.Ackers)))
	if t := j.transport.sendAck(to, e); t != 0 {
		for !j.transport.admitted(to, t, o.room) && o.busy.await(j, o.room) {
		}
	}
}
