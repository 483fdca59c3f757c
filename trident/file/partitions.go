package file

import (
	"time"

	"github.com/galestream/gale/coordinator"
)

// standing is how far a file is from its end, for [coordinator.Lister].
type standing struct {
	// caughtUp is set once all that the file had when it was found has been handed over.
	caughtUp bool
	// The first and last of an unbroken run of polls that found the file at its end.
	quietSince, quietUntil time.Time
}

// backlog reports whether the file may have a line to hand over. Half a line that
// waits for its end is none.
func (e *entry) backlog() bool { return e.queued || e.held || e.suspect }

func (s *standing) foundAtEnd(now time.Time) {
	s.quietUntil = now
	if s.quietSince.IsZero() {
		s.quietSince = now
	}
}

func (s *standing) stir() { s.quietSince, s.quietUntil = time.Time{}, time.Time{} }

// Partitions lists each name once. A deleted file that is still open shares its
// name with the file that took its place.
func (r *reader) Partitions() []coordinator.Partition {
	partitions := make([]coordinator.Partition, 0, len(r.entries))
	byName := make(map[string]int, len(r.entries))
	for _, e := range r.entries {
		if e.gone {
			continue
		}
		p := coordinator.Partition{Name: e.path, Behind: !e.caughtUp || !r.follow && e.backlog()}
		if !e.backlog() {
			p.Quiet = e.quietUntil.Sub(e.quietSince)
		}
		if i, ok := byName[p.Name]; ok {
			partitions[i].Behind, partitions[i].Quiet = partitions[i].Behind || p.Behind, min(partitions[i].Quiet, p.Quiet)
		} else {
			byName[p.Name], partitions = len(partitions), append(partitions, p)
		}
	}
	return partitions
}
