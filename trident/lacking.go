package trident

import (
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/galestream/gale/coordinator/protocol"
)

// Lacking counts the records of a stream that went through the pipeline without a field that it
// uses. Their rows had null there. A record that gives the field as null does not lack it.
type Lacking struct {
	Stream, Field string
	Records       int64
}

// Lacking returns a count, over all the job's runs, for each field that some record has lacked.
// They are in order of stream and field.
func (j *Job) Lacking() []Lacking { return j.lacking.counts() }

// Lacking is as [Job.Lacking].
func (s *Stored) Lacking() []Lacking { return lackingOf(s.last.Streams) }

func lackingOf(streams map[string]protocol.Stream) (counts []Lacking) {
	for _, stream := range sortedNames(streams) {
		lacking := streams[stream].Lacking
		for _, field := range sortedNames(lacking) {
			counts = append(counts, Lacking{stream, field, lacking[field]})
		}
	}
	return counts
}

// lackingFields follows what a job's commits say of absent fields.
type lackingFields struct {
	logger *slog.Logger

	mu      sync.Mutex
	streams map[string]protocol.Stream
	// warned has the fields that this run has logged.
	warned []string
}

func (l *lackingFields) counts() []Lacking {
	l.mu.Lock()
	defer l.mu.Unlock()
	return lackingOf(l.streams)
}

// follow also warns of a field that no row has had, since the verdict on a slow stream may be far off.
func (l *lackingFields) follow(record protocol.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.streams = record.Streams
	for _, id := range slices.Sorted(maps.Keys(record.Unseen)) {
		unseen := record.Unseen[id]
		if unseen.Rows > 0 && !slices.Contains(l.warned, unseen.Field) {
			l.warned = append(l.warned, unseen.Field)
			l.logger.Warn("no record so far has a field that the job needs", "missing", unseen.Field, "seen", unseen.Seen)
		}
	}
}
