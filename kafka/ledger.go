package kafka

import "time"

// flight is a record from when a spout reads it until it is acked. It is its tuple's id.
type flight struct {
	account      *account
	offset, time int64
	key, value   []byte
	// epoch is that of the leader that wrote it.
	epoch int32
	// serial counts the records that were read from the partition before it.
	serial int
	// older and newer are its unacked neighbours in the partition.
	older, newer *flight
	// due is when it is emitted again, after so many failures.
	failures int
	due      time.Time
}

// account follows one partition. It keeps only the unacked records, so offsets
// that hold no record cannot stall it.
type account struct {
	partition int32
	// read is the offset after all that the reader has handed over, and readEpoch that position's epoch.
	read           int64
	readEpoch      int32
	serials        int
	oldest, newest *flight
}

// committable returns the offset before which every record is acked, and an epoch that ends no earlier.
func (a *account) committable() (int64, int32) {
	if a.oldest != nil {
		return a.oldest.offset, a.oldest.epoch
	}
	return a.read, a.readEpoch
}

// ledger follows a spout task's unacked records.
type ledger struct {
	// uncommitted counts the records, acked or not, from each partition's oldest unacked one on.
	uncommitted int
	// held is the weight of the unacked records.
	held int
}

// add enters the next record of f's partition.
func (l *ledger) add(f *flight) {
	a := f.account
	f.serial, f.older = a.serials, a.newest
	if a.newest != nil {
		a.newest.newer = f
	} else {
		a.oldest = f
	}
	a.newest = f
	a.serials++
	l.uncommitted++
	l.held += weight(f.key, f.value)
}

// ack removes a record, and reports whether it was its partition's oldest.
func (l *ledger) ack(f *flight) bool {
	a, older, newer := f.account, f.older, f.newer
	f.older, f.newer = nil, nil
	l.held -= weight(f.key, f.value)
	next := a.serials
	if newer != nil {
		newer.older, next = older, newer.serial
	} else {
		a.newest = older
	}
	if older != nil {
		older.newer = newer
		return false
	}
	a.oldest = newer
	l.uncommitted -= next - f.serial
	return true
}

// replays is a heap of failed records, with the first that is due on top.
type replays []*flight

func (r replays) Len() int           { return len(r) }
func (r replays) Less(i, j int) bool { return r[i].due.Before(r[j].due) }
func (r replays) Swap(i, j int)      { r[i], r[j] = r[j], r[i] }
func (r *replays) Push(f any)        { *r = append(*r, f.(*flight)) }

func (r *replays) Pop() any {
	last := len(*r) - 1
	f := (*r)[last]
	(*r)[last], *r = nil, (*r)[:last]
	return f
}
