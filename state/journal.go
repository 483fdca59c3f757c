package state

// Append durably writes an entry for a journal, which counts once the delta is
// listed in the attempt's Commit. A task may append any number of times to an
// attempt, and ahead of the head. Empty data writes nothing.
func (s *Store) Append(journal string, task int, id BatchID, data []byte) (Delta, error) {
	return s.stage(journalLog(journal), task, id, data, nil)
}

// Journal calls fn for each entry committed up to the pin: by txid, and within
// a batch in the order that Commit listed them. fn may keep the data. Its error ends the reading.
func (p *Pin) Journal(name string, fn func(txid uint64, data []byte) error) error {
	if err := p.check(); err != nil {
		return err
	}
	log := journalLog(name)
	for seq := range p.head.logs[log].last {
		if err := p.store.eachDelta(log, seq+1, func() []byte { return nil }, fn); err != nil {
			return err
		}
	}
	return nil
}
