package best

import (
	"bytes"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyindex"
	"github.com/galestream/gale/trident/internal/task"
)

// Sieve is to a ranking of appended rows what a combiner is to an aggregate. Before the shuffle, it
// drops each row that N others of its group beat among those at hand, since that can never be ranked.
type Sieve struct {
	Groups     task.Columns
	By         task.Column
	N          int
	Descending bool
	// Keeps has the columns that Next needs.
	Keeps task.Columns
	Next  task.Chained
}

// MostSieved is the largest N for which a Sieve pays.
const MostSieved = 64

// Open implements task.Chained.
func (s *Sieve) Open() task.Consumer { return &sieve{Sieve: s, Fork: task.Fork{s.Next.Open()}} }

type sieve struct {
	*Sieve
	task.Fork
	// bypass counts the calls that are still to go around it, after one that dropped little.
	bypass int

	index   keyindex.Index
	groups  []uint32
	best    [][]byte
	origins []int32
}

func (s *sieve) Push(w *task.Work, r task.Rows) error {
	if s.bypass > 0 || r.Len() <= s.N {
		s.bypass = max(0, s.bypass-1)
		return s.Fork.Push(w, r)
	}
	kept := s.survivors(r)
	if 4*len(kept) > 3*r.Len() {
		s.bypass = 16
		return s.Fork.Push(w, r)
	}
	w.Accept(r.Origins)
	out := r.Gather(s.Keeps, kept, &s.origins)
	err := s.Fork.Push(w, out)
	s.Recycle(out, s.Keeps)
	return err
}

// survivors includes the rows that tie with a group's last.
func (s *sieve) survivors(r task.Rows) []int32 {
	keys, by := batch.EncodeRows(r.Values(s.Groups), r.Len()), r.Columns[s.By.ID]
	scores := col.Build(r.Len(), func(dst []byte, row int) []byte { return by.AppendOrdered(dst, row, s.Descending) })
	s.groups = s.index.Assign(s.groups[:0], keys, func(int, []byte) uint64 { return 0 })
	distinct, _ := s.index.Take()
	defer batch.Recycle(keys, scores, distinct)

	// worst is nil for a group that keeps all its rows.
	worst := make([][]byte, distinct.Len())
	byGroup := keyindex.Bucket(s.groups, distinct.Len())
	for g := range worst {
		if rows := byGroup.Of(g); len(rows) > s.N {
			worst[g] = s.nth(scores, rows)
		}
	}
	kept := make([]int32, 0, r.Len())
	for row, g := range s.groups {
		if worst[g] == nil || bytes.Compare(scores.Bytes(row), worst[g]) <= 0 {
			kept = append(kept, int32(row))
		}
	}
	return kept
}

// nth returns the Nth best score of some rows.
func (s *sieve) nth(scores *batch.Column, rows []int32) []byte {
	best := s.best[:0]
	for _, row := range rows {
		score := scores.Bytes(int(row))
		if len(best) == s.N && bytes.Compare(score, best[s.N-1]) >= 0 {
			continue
		}
		at, _ := slices.BinarySearchFunc(best, score, bytes.Compare)
		best = slices.Insert(best[:min(len(best), s.N-1)], at, score)
	}
	s.best = best
	return best[s.N-1]
}
