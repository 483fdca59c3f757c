package protocol

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/galestream/gale/coordinator"
)

const modelBatch = 100

// modelPartition has evenly spaced times, and a reader to itself.
type modelPartition struct {
	records int
	// gap is the time between two records. If it is zero they have no time.
	gap time.Duration
	// failsAt, if set, is how many records can be read before an outage that does not end.
	failsAt int

	read   int
	paused bool
	// waiting is set while the reader is in Wait.
	waiting bool
}

func (p *modelPartition) atHand() int {
	switch {
	case p.paused:
		return 0
	case p.failsAt > 0:
		return p.failsAt - p.read
	}
	return p.records - p.read
}

// backfill runs a machine over partitions until nothing more can happen.
type backfill struct {
	t          *testing.T
	partitions []*modelPartition
	now, alarm int64
	events     []Event
	// outageSeen is set once time has passed. Until then a failed partition still has a backlog.
	outageSeen bool
	// mostAhead is the most records that were ever read and later than the watermark.
	mostAhead, pauses int
}

func runBackfill(t *testing.T, seed uint64, partitions ...*modelPartition) *backfill {
	b := &backfill{t: t, partitions: partitions, now: int64(1000 * time.Hour)}
	config := Config{
		Epoch: 1, Decoders: 1, Writers: 1, InFlight: 3, Now: func() int64 { return b.now },
		Batch: coordinator.Limit{Rows: modelBatch, Bytes: 1 << 30},
	}
	for range partitions {
		config.Readers = append(config.Readers, ReaderConfig{Stream: "a", Bounded: true, Timing: &Timing{Idle: time.Minute}})
	}
	random := rand.New(rand.NewPCG(seed, 0))
	m, actions := newMachine(config)
	for range 1_000_000 {
		for _, action := range actions {
			b.carryOut(action)
		}
		if len(b.events) == 0 && b.alarm == 0 {
			return b
		}
		if len(b.events) == 0 {
			b.now, b.alarm = b.alarm, 0
			b.outageSeen = true
			b.events = append(b.events, rang{})
		}
		i := random.IntN(len(b.events))
		event := b.events[i]
		b.events = slices.Delete(b.events, i, i+1)
		actions = m.step(event)
	}
	t.Fatal("the job never comes to rest")
	return nil
}

func (b *backfill) carryOut(action Action) {
	switch a := action.(type) {
	case Open:
		for number := range b.partitions {
			b.events = append(b.events, Opened{Attempt: a.Attempt, Reader: number}, Ready{Attempt: a.Attempt, Reader: number})
		}
	case Read:
		for number := range b.partitions {
			b.read(a, number)
		}
		b.events = append(b.events, Decoded{Batch: a.Batch})
	case Prepare:
		b.events = append(b.events, Prepared{Batch: a.Batch})
		ahead := 0
		for _, p := range b.partitions {
			if watermark := a.After.Watermark("a"); p.gap > 0 && watermark != NoTime {
				ahead += max(0, p.read-int(watermark/int64(p.gap)))
			}
		}
		b.mostAhead = max(b.mostAhead, ahead)
	case commit:
		b.events = append(b.events, committed{Batch: a.Record.Batch})
	case alarm:
		b.alarm = a.At
	}
}

func (b *backfill) read(a Read, number int) {
	p, name := b.partitions[number], strconv.Itoa(number)
	p.paused = a.Paused != nil && slices.Contains(a.Paused[number], name)
	if p.paused {
		b.pauses++
	}
	n := min(a.Limits[number].Rows, p.atHand())
	p.read += n
	more := p.read < p.records
	stalled := b.outageSeen && p.failsAt > 0 && p.read == p.failsAt
	done := ReadDone{
		Batch: a.Batch, Reader: number, Records: n, Progress: coordinator.Progress{More: more},
		Partitions: []coordinator.Partition{{Name: name, Behind: more, Backlog: more && !stalled}},
	}
	clocked := Clocked{Batch: a.Batch, Reader: number}
	if n > 0 && p.gap > 0 {
		clocked.Largest = Largest{name: {int64(p.read) * int64(p.gap)}}
	}
	b.events = append(b.events, done, clocked)

	if a.Limits[number].Rows > 0 {
		p.waiting = !done.Eager()
	}
	if p.waiting && p.atHand() > 0 {
		p.waiting = false
		b.events = append(b.events, Ready{Attempt: a.Batch.Attempt, Reader: number})
	}
}

func (b *backfill) mustHaveReadAll() {
	b.t.Helper()
	for number, p := range b.partitions {
		p.paused = false
		if p.atHand() > 0 {
			b.t.Fatalf("partition %d was read only up to %d of %d", number, p.read, p.records)
		}
	}
}

func TestSparsePartitionsWaitForADenseOne(t *testing.T) {
	for seed := range uint64(3) {
		for _, scale := range []int{1, 10} {
			// Unaligned, the sparse ones would be read to their end while the dense one is at a tenth.
			b := runBackfill(t, seed,
				&modelPartition{records: 20_000 * scale, gap: time.Second},
				&modelPartition{records: 2000 * scale, gap: 10 * time.Second},
				&modelPartition{records: 1000 * scale, gap: 20 * time.Second})
			b.mustHaveReadAll()
			if b.mostAhead > 15*modelBatch {
				t.Errorf("at scale %d, %d records were ahead of the watermark", scale, b.mostAhead)
			}
		}
	}
}

func TestNothingIsPausedWithoutCause(t *testing.T) {
	for name, other := range map[string]modelPartition{
		"even":     {records: 5000, gap: time.Second},
		"empty":    {},
		"short":    {records: 10, gap: time.Millisecond},
		"timeless": {records: 5000},
	} {
		b := runBackfill(t, 1, &modelPartition{records: 5000, gap: time.Second}, &other)
		b.mustHaveReadAll()
		if b.pauses > 0 {
			t.Errorf("beside a partition that is %s, %d batches paused one", name, b.pauses)
		}
	}
}

func TestPausedPartitionsGoOnWhenTheSlowestEndsOrFails(t *testing.T) {
	for seed := range uint64(20) {
		for _, failsAt := range []int{0, 1500} {
			b := runBackfill(t, seed, &modelPartition{records: 2000, gap: time.Millisecond, failsAt: failsAt}, &modelPartition{records: 2000, gap: time.Second})
			b.mustHaveReadAll()
			if b.pauses == 0 || b.outageSeen != (failsAt > 0) {
				t.Fatalf("failing at %d: %d batches paused a partition, and whether time had to pass is %v", failsAt, b.pauses, b.outageSeen)
			}
		}
	}
}

func TestSyncEndsEveryPause(t *testing.T) {
	m, _ := newMachine(Config{
		Epoch: 1, InFlight: 3, Batch: coordinator.Limit{Rows: 1, Bytes: 1}, Now: func() int64 { return 0 },
		Readers: []ReaderConfig{{Stream: "a"}},
	})
	m.alignment.paused = [][]string{{"p"}}
	first := m.step(Ready{Attempt: m.attempt})[0].(Read)
	m.step(ReadDone{Batch: first.Batch})
	for _, action := range m.step(Sync{}) {
		if second, ok := action.(Read); ok && first.Paused != nil && second.Paused == nil {
			return
		}
	}
	t.Error("no batch told the reader to go on")
}
