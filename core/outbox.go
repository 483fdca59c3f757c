package core

// An outbox is where one executor waits for room in other executors' queues.
type outbox struct {
	job   *Job
	room  bell
	debts []debt
	busy  *stopwatch // nil for a spout
	acks  ackBundle
	// bundling is set while the executor has more tuples at hand. It calls sendAcks after them.
	bundling bool
	ackDebts []debt // scratch

	_ [cacheLine]byte // it is used for every tuple, and must not share a line with another executor's
}

// A debt is an item that was put into a full queue and is not yet admitted.
type debt struct {
	to     TaskID
	ticket ticket
}

func newOutbox(j *Job) *outbox { return &outbox{job: j, room: newBell(), acks: ackBundle{job: j}} }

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
	hold := o.bundling && e.kind == eventAck
	if full := o.acks.add(e, hold); full || !hold {
		o.sendAcks()
	}
}

// sendAcks sends what has been bundled, and waits for room in the ackers' queues.
func (o *outbox) sendAcks() {
	o.ackDebts = o.acks.send(o.ackDebts[:0])
	for _, d := range o.ackDebts {
		for !o.job.transport.admitted(d.to, d.ticket, o.room) && o.busy.await(o.job, o.room) {
		}
	}
}
