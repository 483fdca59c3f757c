package protocol

import "slices"

// pendingSync is a Sync that has not been answered.
type pendingSync struct {
	Sync
	// txid is the batch that it waits for. It is zero until every reader has run out of input.
	txid uint64
}

// restartSyncs has every reader read once more, and a batch start in any case,
// so that timers and idleness are brought up to the clock too.
func (m *machine) restartSyncs() {
	if len(m.syncs) == 0 {
		return
	}
	for i := range m.readers {
		m.readers[i].owed = true
	}
	for i := range m.syncs {
		if m.syncs[i].txid > m.last.Batch.Txid {
			m.syncs[i].txid = 0
		}
	}
	m.tick, m.syncFrom = true, m.last.Batch.Txid+uint64(len(m.flights))+1
}

func (m *machine) answerSyncs() {
	caughtUp := m.opened && !m.tick && (m.finished() ||
		!slices.ContainsFunc(m.readers, func(r readerState) bool { return r.owed && !r.ended }))
	for i, s := range m.syncs {
		if s.txid == m.last.Batch.Txid && s.txid != 0 && m.last.Time.More {
			m.syncs[i].txid++ // what that batch made due is not done yet
		}
	}
	m.syncs = slices.DeleteFunc(m.syncs, func(s pendingSync) bool {
		done := s.txid != 0 && s.txid <= m.last.Batch.Txid &&
			!m.sinksAre(func(o Outbox) bool { return o.Through < s.txid })
		if done {
			m.out = append(m.out, synced(s.Sync))
		}
		return done
	})
	for i := range m.syncs {
		if caughtUp && m.syncs[i].txid == 0 {
			m.syncs[i].txid = m.last.Batch.Txid + uint64(len(m.flights))
		}
	}
}
