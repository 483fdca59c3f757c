package kafka

import "time"

// pendingRecord is a record from when a spout reads it until it is acked. It is its tuple's id.
type pendingRecord struct {
	offsets      *partitionOffsets
	offset, time int64
	key, value   []byte
	// epoch is that of the leader that wrote it.
	epoch int32
	// serial counts the records that were read from the partition before it.
	serial int
	// older and newer are its unacked neighbours in the partition.
	older, newer *pendingRecord
	// due is when it is emitted again, after so many failures.
	failures int
	due      time.Time
}

// partitionOffsets follows one partition. It keeps only the unacked records, so offsets
// that hold no record cannot stall it.
type partitionOffsets struct {
	partition int32
	// read is the offset after all that the reader has handed over, and readEpoch that position's epoch.
	read           int64
	readEpoch      int32
	serials        int
	oldest, newest *pendingRecord
}

// committable returns the offset before which every record is acked, and an epoch that ends no earlier.
func (p *partitionOffsets) committable() (int64, int32) {
	if p.oldest != nil {
		return p.oldest.offset, p.oldest.epoch
	}
	return p.read, p.readEpoch
}

// offsetTracker follows a spout task's unacked records.
type offsetTracker struct {
	// uncommitted counts the records, acked or not, from each partition's oldest unacked one on.
	uncommitted int
	// held is the weight of the unacked records.
	held int
}

// add enters the next record of r's partition.
func (t *offsetTracker) add(r *pendingRecord) {
	p := r.offsets
	r.serial, r.older = p.serials, p.newest
	if p.newest != nil {
		p.newest.newer = r
	} else {
		p.oldest = r
	}
	p.newest = r
	p.serials++
	t.uncommitted++
	t.held += weight(r.key, r.value)
}

// ack removes a record, and reports whether it was its partition's oldest.
func (t *offsetTracker) ack(r *pendingRecord) bool {
	p, older, newer := r.offsets, r.older, r.newer
	r.older, r.newer = nil, nil
	t.held -= weight(r.key, r.value)
	next := p.serials
	if newer != nil {
		newer.older, next = older, newer.serial
	} else {
		p.newest = older
	}
	if older != nil {
		older.newer = newer
		return false
	}
	p.oldest = newer
	t.uncommitted -= next - r.serial
	return true
}

// replays is a heap of failed records, with the first that is due on top.
type replays []*pendingRecord

func (r replays) Len() int           { return len(r) }
func (r replays) Less(i, j int) bool { return r[i].due.Before(r[j].due) }
func (r replays) Swap(i, j int)      { r[i], r[j] = r[j], r[i] }
func (r *replays) Push(record any)   { *r = append(*r, record.(*pendingRecord)) }

func (r *replays) Pop() any {
	last := len(*r) - 1
	record := (*r)[last]
	(*r)[last], *r = nil, (*r)[:last]
	return record
}
