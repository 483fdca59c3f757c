package shuffle_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

// probe watches the accumulators of a count whose groups take some bytes more.
type probe struct {
	// held is what a group claims to take in memory, and padding what it adds to its state.
	held, padding int

	mu sync.Mutex
	// mostGroups is the most that a combiner has had, and combined the rows that combiners took.
	mostGroups, combined int
}

type probedCount struct {
	ops.Merger
	*probe
	groups, added int
	// sized is set once a combiner has asked, which tells its accumulator from a table's.
	sized, loaded bool
}

func (c *probedCount) Init(n int) {
	c.groups = n
	c.Merger.Init(n)
}

func (c *probedCount) Load(state []*batch.Column) error {
	c.loaded = true
	c.groups = state[0].Len()
	return c.Merger.Load(state)
}

func (c *probedCount) Add(groups []uint32, in *batch.Batch) error {
	c.added += len(groups)
	return c.Merger.Add(groups, in)
}

func (c *probedCount) Size() int {
	c.sized = true
	return c.groups * c.held
}

func (c *probedCount) State() ([]*batch.Column, error) {
	if c.sized && !c.loaded {
		c.mu.Lock()
		c.mostGroups = max(c.mostGroups, c.groups)
		c.combined += c.added
		c.mu.Unlock()
	}
	padding := batch.BytesColumn(lo.Times(c.groups, func(int) []byte { return make([]byte, c.padding) }))
	c.groups, c.added = 0, 0
	state, err := c.Merger.State()
	return append(state, padding), err
}

// count runs a job over lines whose keys each come some times in a row, and checks its result.
func (p *probe) count(t *testing.T, keys, repeats, keySize, batchRows int) {
	t.Helper()
	key := func(i int) string { return fmt.Sprintf("%0*d", keySize, i) }
	var text strings.Builder
	for i := range keys {
		text.WriteString(strings.Repeat(key(i)+"\n", repeats))
	}
	path := filepath.Join(t.TempDir(), "keys")
	lo.Must0(os.WriteFile(path, []byte(text.String()), 0o600))

	probed := ops.Aggregator{Name: "count", Bind: func(in batch.Schema) (ops.Aggregation, error) {
		count := lo.Must(ops.Count().Bind(in))
		return ops.Aggregation{Signature: "probed", State: []batch.Type{batch.Int, batch.Bytes}, NewAccumulator: func() ops.Accumulator {
			return &probedCount{Merger: count.NewAccumulator().(ops.Merger), probe: p}
		}}, nil
	}}
	topology := trident.New("probe")
	counts := topology.Stream("in", file.Lines(path), format.Text("key")).GroupBy("key").PersistentAggregate("counts", probed)
	job := lo.Must(topology.Start(t.Context(), trident.Config{
		Dir: t.TempDir(), Parallelism: 1, Memory: memory, BatchRows: batchRows, BatchBytes: 64 << 20, Logger: slog.New(slog.DiscardHandler),
	}))
	defer job.Close()
	lo.Must0(job.Sync(t.Context()))
	for i := 0; i < keys; i += 97 {
		row, _, err := trident.Get[struct{ Count int }](t.Context(), counts, key(i))
		if err != nil || row.Count != repeats {
			t.Fatalf("key %d: got %+v (%v)", i, row, err)
		}
	}
}

const (
	memory = 32 << 20
	// share is what a bolt's only task may hold of that. A combiner passes it by at most one chunk of input.
	share     = memory / 8
	chunkSize = 256 << 10
)

func TestCombinerKeepsToItsShareOfMemory(t *testing.T) {
	for name, c := range map[string]struct{ keys, keySize, held int }{
		"long keys":    {4000, 2000, 0},
		"large groups": {6000, 200, 4000},
	} {
		const repeats = 2
		p := &probe{held: c.held}
		p.count(t, c.keys, repeats, c.keySize, 1<<20)
		most := share/(c.keySize+c.held) + chunkSize/(repeats*c.keySize) + 1
		if p.mostGroups > most || p.combined != c.keys*repeats {
			t.Errorf("%s: a combiner had %d groups, where %d fit, and %d rows were combined", name, p.mostGroups, most, p.combined)
		}
	}
}

func TestCombinerIsBypassedWhereItDoesNotPay(t *testing.T) {
	for name, c := range map[string]struct {
		rows, batchRows, repeats, keySize, padding int
		pays                                       bool
	}{
		"small states":      {20_000, 5000, 4, 8, 10, true},
		"large states":      {20_000, 5000, 4, 8, 100, false},
		"few repeats":       {20_000, 5000, 1, 8, 0, false},
		"few repeats, long": {1800, 600, 1, 2000, 0, false},
	} {
		p := &probe{padding: c.padding}
		p.count(t, c.rows/c.repeats, c.repeats, c.keySize, c.batchRows)
		if all := p.combined == c.rows; all != c.pays || p.combined == 0 {
			t.Errorf("%s: %d of %d rows were combined", name, p.combined, c.rows)
		}
	}
}
