package queue

// A remoteRun is a run of items that another worker has put into a mailbox. That
// worker's credits bound them, so they do not count against the mailbox's size:
// if they did, they would crowd out the senders of this process.
type remoteRun struct {
	after   uint64 // the mailbox's puts when it arrived
	items   int    // not yet released
	receipt func() // if set, called when they all are
}

func (v remoteRun) end() {
	if v.receipt != nil {
		v.receipt()
	}
}

// PutRemote queues a copy of another worker's items, of which there is at least one.
// If receipt is set, it is called when the executor has released them all.
func (m *Mailbox[T, S]) PutRemote(items []T, receipt func()) {
	m.mu.Lock()
	v := remoteRun{after: m.puts, items: len(items), receipt: receipt}
	if m.closed {
		v.end()
	} else {
		m.items = append(m.items, items...)
		m.remote = append(m.remote, v)
	}
	m.unlockAndWake()
}

// releaseRemote releases those of the next n items that belong to remote runs, and
// returns the number of the others.
func (m *Mailbox[T, S]) releaseRemote(n int) (own int) {
	for n > 0 && len(m.remote) > 0 {
		v := &m.remote[0]
		ahead := min(n, int(v.after-m.released)-own)
		remote := min(n-ahead, v.items)
		own += ahead
		n -= ahead + remote
		v.items -= remote
		if v.items == 0 {
			v.end()
			m.remote = m.remote[1:]
		}
	}
	return own + n
}

// An Inlet gathers the items that one link brings for one mailbox.
type Inlet[T, S any] struct {
	Box   *Mailbox[T, S]
	Items []T
}

// Flush queues what has gathered, if anything. See [Mailbox.PutRemote].
func (in *Inlet[T, S]) Flush(receipt func()) {
	if len(in.Items) > 0 {
		in.Box.PutRemote(in.Items, receipt)
		clear(in.Items)
		in.Items = in.Items[:0]
	}
}
