package job

import (
	"log/slog"
	"slices"
	"sync"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/trident/internal/catalog"
)

// Lacking is trident.Lacking, which documents it.
type Lacking struct {
	Stream, Field string
	Records       int64
}

// Lacking returns a count for each field that some record has lacked, in order of stream and field.
func (j *Job) Lacking() []Lacking {
	j.lacking.mu.Lock()
	defer j.lacking.mu.Unlock()
	return lackingOf(j.lacking.streams)
}

func lackingOf(streams map[string]protocol.Stream) (counts []Lacking) {
	for _, stream := range catalog.Names(streams) {
		lacking := streams[stream].Lacking
		for _, field := range catalog.Names(lacking) {
			counts = append(counts, Lacking{Stream: stream, Field: field, Records: lacking[field]})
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

// follow also warns of a field that no row has had, since the verdict on a slow stream may be far off.
func (l *lackingFields) follow(record protocol.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.streams = record.Streams
	for _, id := range catalog.Names(record.Unseen) {
		unseen := record.Unseen[id]
		if unseen.Rows > 0 && !slices.Contains(l.warned, unseen.Field) {
			l.warned = append(l.warned, unseen.Field)
			l.logger.Warn("no record so far has a field that the job needs", "missing", unseen.Field, "seen", unseen.Seen)
		}
	}
}
