package trident

import (
	"maps"
	"slices"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/trident/internal/keyed"
	sinks "github.com/galestream/gale/trident/internal/sink"
	"github.com/galestream/gale/trident/internal/task"
)

// Contents describes all that a state folder holds.
type Contents struct {
	Job, Incarnation string
	// RestoredFrom has the commit of each backup that the job descends from, oldest first.
	RestoredFrom []coordinator.Marker
	Streams      []StoredStream
	Tables       []StoredTable
	Sinks        []StoredSink
	// DeadLetterBytes is the size of the dead letters that are stored.
	DeadLetterBytes int64
}

// StoredStream is what is stored of a source.
type StoredStream struct {
	Name, Input string
	// Positions counts the positions that are kept: one for each partition or file.
	Positions int
	// LastRead is the last txid that held records of it.
	LastRead uint64
}

// StoredTable describes a table.
type StoredTable struct {
	Name string
	// Hidden is set for state that has no rows to show, such as that of [Grouped.Distinct].
	Hidden  bool
	Ranking bool
	// InPipeline says whether the pipeline had it when the job last committed.
	InPipeline bool
	Gaps       []Gap
	// Bytes is the size of its keys and values and TimerBytes that of its timers.
	// StoredBytes is about what the two take in pages and deltas.
	Bytes, TimerBytes, StoredBytes int64
}

// StoredSink describes a sink's outbox.
type StoredSink struct {
	Name, Output string
	// Delivered is the last txid whose rows the sink is known to have.
	Delivered uint64
	// Batches and Bytes measure the rows that wait.
	Batches int
	Bytes   int64
}

// Contents lists what is stored, in order of name. It reads the last commit alone,
// so it is quick, and works when a table is damaged.
func (s *Stored) Contents() (Contents, error) {
	pin, err := s.store.Pin()
	if err != nil {
		return Contents{}, err
	}
	defer pin.Release()
	c := Contents{
		Job: s.catalog.Job, Incarnation: s.last.Incarnation, RestoredFrom: slices.Clone(s.last.Branches),
		DeadLetterBytes: pin.Backlog(task.DeadLettersID).Bytes,
	}
	for _, name := range sortedNames(s.catalog.Streams) {
		stream := s.last.Streams[name]
		c.Streams = append(c.Streams, StoredStream{name, s.catalog.Streams[name], len(stream.Positions), stream.LastRead})
	}
	for _, name := range sortedNames(s.catalog.Tables) {
		entry := s.catalog.Tables[name]
		live, stored := pin.TableSize(name)
		timers, storedTimers := pin.TableSize(name + keyed.TimersSuffix)
		c.Tables = append(c.Tables, StoredTable{
			Name: name, Hidden: entry.Hidden, Ranking: entry.Layout.Ranked, InPipeline: entry.LeftOutAfter == nil,
			Gaps: slices.Clone(entry.gapsAt(s.last)), Bytes: live, TimerBytes: timers, StoredBytes: stored + storedTimers,
		})
	}
	for _, name := range sortedNames(s.catalog.Sinks) {
		backlog := pin.Backlog(sinks.OutboxJournal(name))
		delivered, _ := pin.Acked(sinks.OutboxJournal(name))
		c.Sinks = append(c.Sinks, StoredSink{name, s.catalog.Sinks[name].Output, delivered, backlog.Batches, backlog.Bytes})
	}
	return c, nil
}

func sortedNames[V any](byName map[string]V) []string { return slices.Sorted(maps.Keys(byName)) }
