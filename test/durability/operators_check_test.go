package durability

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/trident"
)

// tolerances has the relative error that is allowed in each column that is not exact.
var tolerances = map[string]float64{"mean": 1e-12, "mean_weight": 1e-12, "quantile": 0.0101, "estimate": 0.03}

// sinkKeys has the key of each sink whose earlier rows depend on the batches. Only a key's last row is compared.
var sinkKeys = map[string][]string{
	"best_changes":    {"rank"},
	"buyer_changes":   {"buyer"},
	"sliding_changes": {"buyer", "window_start"},
}

func parseRow(t *testing.T, encoded []byte) row {
	var cells map[string]any
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	must(t, decoder.Decode(&cells))
	return lo.MapValues(cells, func(cell any, _ string) string { return cellText(cell) })
}

// sameRows compares rows in any order.
func sameRows(t *testing.T, what string, got, want []row) {
	t.Helper()
	exactPart := func(r row) string { return fmt.Sprint(lo.OmitByKeys(r, lo.Keys(tolerances))) }
	gotGroups := lo.GroupBy(got, exactPart)
	wantGroups := lo.GroupBy(want, exactPart)
	var faults []string
	for _, exact := range lo.Union(lo.Keys(gotGroups), lo.Keys(wantGroups)) {
		if !slices.EqualFunc(gotGroups[exact], wantGroups[exact], withinTolerances) {
			faults = append(faults, fmt.Sprintf("%.100s\n\tgot  %.600s\n\twant %.600s\n", exact, fmt.Sprint(gotGroups[exact]), fmt.Sprint(wantGroups[exact])))
		}
	}
	if len(faults) > 0 {
		slices.Sort(faults)
		t.Errorf("%s has %d rows, and should have %d. The first of %d differences:\n%s", what, len(got), len(want), len(faults), lo.Slice(faults, 0, 2))
	}
}

func withinTolerances(got, want row) bool {
	for column, tolerance := range tolerances {
		if got[column] == want[column] {
			continue
		}
		if got[column] == "" || got[column] == null || want[column] == "" {
			return false
		}
		if math.Abs(got.number(column)-want.number(column)) > tolerance*math.Abs(want.number(column)) {
			return false
		}
	}
	return true
}

func storedRows(t *testing.T, stored *trident.Stored, name string) []row {
	table, err := stored.Table(name)
	must(t, err)
	var rows []row
	encoder := format.JSONEncoder()
	_, err = table.Scan(t.Context(), func(b *batch.Batch) error {
		for i := range b.Len() {
			encoded, err := encoder.AppendRow(nil, b, i)
			if err != nil {
				return err
			}
			rows = append(rows, parseRow(t, encoded))
		}
		return nil
	})
	must(t, err)
	return rows
}

// checkState verifies a stopped job's folder, and compares all its tables and dead letters with the model.
func (m *model) checkState(t *testing.T, dir string) {
	t.Helper()
	when := fmt.Sprintf("after %d rounds, ", m.rounds)
	stored, err := trident.Inspect(dir)
	must(t, err)
	defer func() { must(t, stored.Close()) }()
	damage, err := stored.Verify(t.Context())
	must(t, err)
	if len(damage) > 0 {
		t.Errorf("%sVerify finds %v", when, damage)
	}

	stats := stored.Stats()
	equal(t, when+"the records read", stats.Records, recordsUpTo(m.rounds))
	equal(t, when+"whether the job is finished", stats.Finished, m.finished)
	equal(t, when+"the tables", slices.Sorted(slices.Values(stored.Tables())), slices.Sorted(maps.Keys(m.tables)))
	for name, want := range m.tables {
		sameRows(t, when+"table "+name, storedRows(t, stored, name), want)
	}

	var letters []row
	must(t, stored.DeadLetters(t.Context(), func(l trident.DeadLetter) error {
		letters = append(letters, rowOf("stream", l.Stream, "content", cmp.Or(string(l.Value), l.Row)))
		return nil
	}))
	sameRows(t, when+"the store of dead letters", letters, m.deadLetters)
	equal(t, when+"the count of dead letters", stats.DeadLetters, int64(len(m.deadLetters)))

	contents, err := stored.Contents()
	must(t, err)
	equal(t, when+"the number of sinks", len(contents.Sinks), len(m.sinks))
	for _, sink := range contents.Sinks {
		// Only a specimen ends in an outage.
		waiting := m.rounds == specimenRounds && len(m.sinks[sink.Name]) > 0
		equal(t, when+"whether rows wait for "+sink.Name, sink.Batches > 0, waiting)
	}
}

// checkOutputs compares what all the runs so far have sent with the model.
func (m *model) checkOutputs(t *testing.T, outputs string) {
	t.Helper()
	for name, want := range m.sinks {
		got := sentRows(t, filepath.Join(outputs, name))
		if key, keyed := sinkKeys[name]; keyed {
			got = lo.Values(lo.KeyBy(got, func(r row) string { return fmt.Sprint(lo.PickByKeys(r, key)) }))
		}
		sameRows(t, fmt.Sprintf("after %d rounds, sink %s", m.rounds, name), got, want)
	}
}

// sentRows reads a folder's files or a ledger. A row that came again with the same id counts once.
func sentRows(t *testing.T, path string) []row {
	var rows []row
	if filepath.Base(path) == "folder" {
		for _, name := range lo.Must(filepath.Glob(filepath.Join(path, "*.jsonl"))) {
			for line := range bytes.Lines(lo.Must(os.ReadFile(name))) {
				rows = append(rows, parseRow(t, line))
			}
		}
		return rows
	}
	entries, err := ledger{path: path}.entries()
	must(t, err)
	type delivery struct{ id, row string }
	seen := map[delivery]bool{}
	for _, entry := range entries {
		for _, encoded := range entry.Rows {
			d := delivery{id: entry.ID, row: string(encoded)}
			if entry.ID != "" && seen[d] {
				continue
			}
			seen[d] = true
			rows = append(rows, parseRow(t, encoded))
		}
	}
	return rows
}
