package each

import (
	"bytes"
	"fmt"
	"slices"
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
	line, word, order task.Column
	words             []string
	orders            [][]byte
	mostCopied        int
}

func (c *collector) Open() task.Consumer  { return c }
func (*collector) Flush(*task.Work) error { return nil }
func (*collector) Retains(int) bool       { return false }

func (c *collector) Push(_ *task.Work, r task.Rows) error {
	c.mostCopied = max(c.mostCopied, r.Columns[c.line.ID].Size())
	for row := range r.Len() {
		c.words = append(c.words, strings.Clone(r.Columns[c.word.ID].Text(row)))
		c.orders = append(c.orders, bytes.Clone(r.Columns[c.order.ID].Bytes(row)))
	}
	return nil
}

func TestALongLineIsCopiedForAFewOfItsWordsAtATime(t *testing.T) {
	next := &collector{
		line:  task.Column{ID: 1, Field: batch.Field{Name: "line", Type: batch.String}},
		word:  task.Column{ID: 2, Field: batch.Field{Name: "word", Type: batch.String}},
		order: task.Column{ID: 3, Field: batch.Field{Name: "#order", Type: batch.Bytes}},
	}
	words := lo.Times(2000, func(n int) string { return fmt.Sprint("word", n) })
	kept := task.Columns{next.line, next.order}
	e := &Each{
		Step: lo.Must(ops.Split("line", "word")(kept[:1].Schema())), Reads: kept[:1], Keeps: kept, Adds: task.Columns{next.word},
		Order: next.order, Next: []task.Chained{next},
	}
	line := col.Of(batch.String, []string{strings.Join(words, " ")}, (*batch.Builder).AppendString)
	own := e.Open().(*each)
	if err := own.push(t.Context(), nil, task.NewRows(kept, []*batch.Column{line, col.One([]byte{1})}, []int32{0})); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(next.words, words) || !slices.IsSortedFunc(next.orders, bytes.Compare) || next.mostCopied > maxCopied+2*line.Size() {
		t.Errorf("got %d words, with up to %d bytes of lines at once", len(next.words), next.mostCopied)
	}
}
