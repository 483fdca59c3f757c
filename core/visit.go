package core

// A visit is a run of items that another worker has put into a mailbox. That
// worker's [window] bounds them, so they do not count against the mailbox's size:
// if they did, they would crowd out the senders of this process.
type visit struct {
	after   uint64 // the mailbox's puts when it arrived
	items   int    // not yet released
	receipt func() // if set, called when they all are
}

func (v visit) end() {
	if v.receipt != nil {
		v.receipt()
	}
}

// host queues a copy of another worker's items, of which there is at least one.
func (m *mailbox[T]) host(items []T, receipt func()) {
	m.mu.Lock()
	v := (visit{m.puts, len(items), receipt})
	if m.closed {
		v.end()
	} else {
		m.items, m.visits = append(m.items, items...), append(m.visits, v)
	}
	m.unlockAndWake()
}

// releaseVisits releases those of the next n items that belong to visits, and
// returns the number of the others.
func (m *mailbox[T]) releaseVisits(n int) (own int) {
	for n > 0 && len(m.visits) > 0 {
		v := &m.visits[0]
		ahead := min(n, int(v.after-m.released)-own)
		visitors := min(n-ahead, v.items)
		own, n = own+ahead, n-ahead-visitors
		v.items -= visitors
		if v.items == 0 {
			v.end()
			m.visits = m.visits[1:]
		}
	}
	return own + n
}

// An inlet gathers the items that one link brings for one mailbox.
type inlet[T any] struct {
	box   *mailbox[T]
	items []T
}

func (in *inlet[T]) flush(receipt func()) {
	if len(in.items) > 0 {
		in.box.host(in.items, receipt)
		clear(in.items)
		in.items = in.items[:0]
	}
}
