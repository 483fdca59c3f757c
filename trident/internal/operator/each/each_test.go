package each

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/task"
)

// collector is the operator after the one under test.
type collector struct {
	line, word, order    task.Column
	words                []string
	orders               [][]byte
	mostCopied, mostMade int
}

func (c *collector) Open() task.Consumer  { return c }
func (*collector) Flush(*task.Work) error { return nil }
func (*collector) Retains(int) bool       { return false }

func (c *collector) Push(_ *task.Work, r task.Rows) error {
	c.mostCopied = max(c.mostCopied, r.Columns[c.line.ID].Size())
	c.mostMade = max(c.mostMade, r.Columns[c.word.ID].Size())
	for row := range r.Len() {
		c.words = append(c.words, strings.Clone(r.Columns[c.word.ID].Text(row)))
		c.orders = append(c.orders, bytes.Clone(r.Columns[c.order.ID].Bytes(row)))
	}
	return nil
}

func newCollector() *collector {
	return &collector{
		line:  task.Column{ID: 1, Field: batch.Field{Name: "line", Type: batch.String}},
		word:  task.Column{ID: 2, Field: batch.Field{Name: "word", Type: batch.String}},
		order: task.Column{ID: 3, Field: batch.Field{Name: "#order", Type: batch.Bytes}},
	}
}

// run collects the words that a function makes of some lines.
func (c *collector) run(t *testing.T, f ops.Function, lines []string) {
	kept := task.Columns{c.line, c.order}
	e := &Each{Step: lo.Must(f(kept[:1].Schema())), Reads: kept[:1], Keeps: kept, Adds: task.Columns{c.word}, Order: c.order, Next: []task.Chained{c}}
	columns := []*batch.Column{col.Of(batch.String, lines, (*batch.Builder).AppendString), col.Build(len(lines), task.AppendCount)}
	if err := e.Open().(*each).push(t.Context(), nil, task.NewRows(kept, columns, col.Sequence(len(lines)))); err != nil {
		t.Fatal(err)
	}
}

func TestALongLineIsCopiedForAFewOfItsWordsAtATime(t *testing.T) {
	next := newCollector()
	words := lo.Times(2000, func(n int) string { return fmt.Sprint("word", n) })
	line := strings.Join(words, " ")
	next.run(t, ops.Split("line", "word"), []string{line})
	if !slices.Equal(next.words, words) || !slices.IsSortedFunc(next.orders, bytes.Compare) || next.mostCopied > maxCopied+2*len(line) {
		t.Errorf("got %d words, with up to %d bytes of lines at once", len(next.words), next.mostCopied)
	}
}

func TestAFunctionThatMakesManyRowsOfEachGetsFewAtATime(t *testing.T) {
	type line struct{ Line string }
	type word struct{ Word string }
	next := newCollector()
	long := strings.Repeat("w", 10_000)
	repeat := ops.Row(func(_ context.Context, in line, emit func(word)) error {
		for range 20 {
			emit(word{in.Line + long})
		}
		return nil
	})
	lines := lo.Times(150, strconv.Itoa)
	next.run(t, repeat, lines)
	words := lo.Map(next.words, func(w string, _ int) string { return strings.TrimSuffix(w, long) })
	want := lo.FlatMap(lines, func(l string, _ int) []string { return slices.Repeat([]string{l}, 20) })
	if !slices.Equal(words, want) || !slices.IsSortedFunc(next.orders, bytes.Compare) || next.mostMade > maxResult {
		t.Errorf("got %d words, with up to %d bytes of them at once", len(words), next.mostMade)
	}
}
