package protocol

import "slices"

// Health is how a machine is getting on.
type Health struct {
	// Opened is set while every reader is open.
	Opened bool
	// Retrying is the last failure, until a batch commits or there proves to be nothing to try again.
	Retrying error
	// Full is set while an outbox keeps batches from starting.
	Full bool
	// Paused is set once a Pause has left nothing in flight that could commit.
	Paused bool
	// Ended is set once all input has been read, and Undelivered while committed rows wait for a sink.
	Ended, Undelivered bool
	// Oldest is the first txid in flight, or zero.
	Oldest uint64
}

// health changes nothing.
func (m *machine) health() Health {
	h := Health{
		Opened:      m.opened && !slices.ContainsFunc(m.readers, func(r readerState) bool { return !r.opened }),
		Paused:      m.paused && (len(m.flights) == 0 || m.stuck()),
		Full:        m.sinksAre(func(o Outbox) bool { return o.Full }),
		Ended:       m.ended(),
		Undelivered: m.sinksAre(func(o Outbox) bool { return !m.delivered(o) }),
	}
	if len(m.flights) > 0 {
		h.Oldest = m.flights[0].id.Txid
	}
	if m.retry.waiting || m.retry.careful && (h.Oldest != 0 || !h.Opened) {
		h.Retrying = m.retry.cause
	}
	return h
}
