package ops_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
)

func batchOf[T any](values ...T) *batch.Batch {
	w := lo.Must(batch.NewWriter[T]("v"))
	for i := range values {
		lo.Must0(w.Write(&values[i]))
	}
	return w.Finish()
}

func valuesOf[T any](c *batch.Column) []T {
	b := batch.New(batch.Schema{{Name: "v", Type: c.Type()}}, []*batch.Column{c}, c.Len())
	r, values := lo.Must(batch.NewReader[T](b.Schema())), make([]T, c.Len())
	for i := range values {
		lo.Must0(r.Read(b, i, &values[i]))
	}
	return values
}

func run(t *testing.T, f ops.Function, in *batch.Batch) (ops.Output, error) {
	t.Helper()
	step, err := f(in.Schema())
	if err != nil {
		t.Fatal(err)
	}
	return step.NewRunner()(t.Context(), in.Select(step.Reads))
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func rejectedRows(out ops.Output) []int {
	return lo.Map(out.Rejected, func(r batch.Refusal, _ int) int { return r.Index })
}

func TestNullNeedsAPointer(t *testing.T) {
	in := batchOf(new(0), nil, new(5))

	out := lo.Must(run(t, ops.Filter("v", func(v int) bool { return v == 0 }), in))
	equal(t, out.Rows, []int32{0})
	equal(t, rejectedRows(out), []int{1})

	out = lo.Must(run(t, ops.Filter("v", func(v *int) bool { return v == nil }), in))
	equal(t, out.Rows, []int32{1})
	equal(t, len(out.Rejected), 0)
}

func TestWhereReadsOnlyItsColumns(t *testing.T) {
	type wide struct{ A, B, C int }
	f := ops.Where(func(r struct{ C, A int }) bool { return r.A < r.C })
	in := batchOf(wide{1, 9, 2}, wide{2, 9, 1})
	equal(t, lo.Must(run(t, f, in)).Rows, []int32{0})
	if reads := lo.Must(f(in.Schema())).Reads; !lo.ElementsMatch(reads, []int{0, 2}) {
		t.Errorf("reads %v", reads)
	}
}

func TestPanicRejectsOneRowAndNamesTheLine(t *testing.T) {
	out := lo.Must(run(t, ops.Apply("v", "w", func(v int) int { return 12 / v }), batchOf(0, 4, 0, 0, 6, 0)))
	equal(t, out.Rows, []int32{1, 4})
	equal(t, valuesOf[int](out.Columns[0]), []int{3, 2})
	equal(t, rejectedRows(out), []int{0, 2, 3, 5})
	if cause := out.Rejected[0].Cause.Error(); !strings.Contains(cause, "divide by zero (at function_test.go:") {
		t.Errorf("cause %q", cause)
	}
}

func TestRejectedRowLeavesNoOutput(t *testing.T) {
	type in struct{ V int }
	type out struct{ Text string }
	errOdd := errors.New("odd")
	got := lo.Must(run(t, ops.Row(func(_ context.Context, r in, emit func(out)) error {
		for i := range r.V {
			emit(out{fmt.Sprint(r.V, "/", i)})
		}
		switch r.V {
		case 3:
			return fmt.Errorf("wrapped: %w", ops.Reject(errOdd))
		case 4:
			emit(out{"\xff"})
		}
		return nil
	}), batchOf(2, 3, 0, 4, 1)))
	equal(t, got.Rows, []int32{0, 0, 4})
	equal(t, valuesOf[string](got.Columns[0]), []string{"2/0", "2/1", "1/0"})
	equal(t, rejectedRows(got), []int{1, 3})
	if !errors.Is(got.Rejected[0].Cause, errOdd) {
		t.Errorf("cause %v", got.Rejected[0].Cause)
	}
}

func TestOtherErrorsFailTheBatch(t *testing.T) {
	errDown := errors.New("down")
	_, err := run(t, ops.Row(func(context.Context, struct{ V int }, func(struct{})) error { return errDown }), batchOf(1))
	if !errors.Is(err, errDown) {
		t.Errorf("got %v", err)
	}
}

func TestKeptStringsDoNotChange(t *testing.T) {
	var kept []string
	schema := batchOf("").Schema()
	runner := lo.Must(ops.Filter("v", func(s string) bool { kept = append(kept, s); return true })(schema)).NewRunner()
	for _, s := range []string{"one", "two"} {
		lo.Must(runner(t.Context(), batchOf(s)))
	}
	equal(t, kept, []string{"one", "two"})
}

func TestClosuresGoOnAfterAFaultAtAnyRow(t *testing.T) {
	const rows, null, panics = 1000, 0, 1
	r := rand.New(rand.NewPCG(1, 2))
	values := lo.Times(rows, func(int) *int { return lo.EmptyableToPtr(r.IntN(8)) })
	good, bad := lo.FilterReject(lo.RangeFrom(int32(0), rows), func(row int32, _ int) bool {
		v := lo.FromPtrOr(values[row], null)
		return v != null && v != panics
	})
	invert := func(v int) int { return 840 / (v - panics) }
	filtered := lo.Must(run(t, ops.Filter("v", func(v int) bool { return invert(v) > 0 }), batchOf(values...)))
	applied := lo.Must(run(t, ops.Apply("v", "w", invert), batchOf(values...)))
	for _, out := range []ops.Output{filtered, applied} {
		equal(t, out.Rows, good)
		equal(t, lo.Map(out.Rejected, func(r batch.Refusal, _ int) int32 { return int32(r.Index) }), bad)
	}
	equal(t, valuesOf[int](applied.Columns[0]), lo.Map(good, func(row int32, _ int) int { return invert(*values[row]) }))
}

func TestSplit(t *testing.T) {
	out := lo.Must(run(t, ops.Split("v", "word"), batchOf(new(" a\tb\u00a0é  "), nil, new(""), new("c"))))
	equal(t, out.Rows, []int32{0, 0, 0, 3})
	equal(t, valuesOf[string](out.Columns[0]), []string{"a", "b", "é", "c"})
}

func TestSplitAgreesWithTheStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	parts := []string{"a", "word", "a-word-longer-than-a-block", " ", " ", "\t", "\r\n", "\v", "\x00", "\x1f", "!", "é", "…", "\u0085", "\u00a0", "\u1680", "\u2003", "\u200b", "\u3000", "😀"}
	for range 50 {
		lines := lo.Times(r.IntN(1000), func(int) string {
			return strings.Join(lo.Times(r.IntN(8), func(int) string { return parts[r.IntN(len(parts))] }), "")
		})
		var rows []int32
		var words []string
		for row, line := range lines {
			for word := range strings.FieldsSeq(line) {
				rows, words = append(rows, int32(row)), append(words, word)
			}
		}
		out := lo.Must(run(t, ops.Split("v", "word"), batchOf(lines...)))
		if !slices.Equal(out.Rows, rows) || !slices.Equal(valuesOf[string](out.Columns[0]), words) {
			t.Fatalf("%q gave %q from the rows %v", lines, valuesOf[string](out.Columns[0]), out.Rows)
		}
	}
}

func TestArrow(t *testing.T) {
	adds := batch.Schema{{Name: "double", Type: batch.Int}}
	double := func(drop int) ops.Function {
		return ops.Arrow([]string{"v"}, adds, func(_ context.Context, in arrow.Record) (arrow.Record, error) {
			b := array.NewRecordBuilder(memory.DefaultAllocator, adds.Arrow())
			for _, v := range in.Column(0).(*array.Int64).Int64Values()[drop:] {
				b.Field(0).(*array.Int64Builder).Append(2 * v)
			}
			return b.NewRecord(), nil
		})
	}
	out := lo.Must(run(t, double(0), batchOf(1, 2)))
	equal(t, out.Rows, []int32{0, 1})
	equal(t, valuesOf[int](out.Columns[0]), []int{2, 4})

	if _, err := run(t, double(1), batchOf(1, 2)); err == nil || !strings.Contains(err.Error(), "want 2 rows") {
		t.Errorf("got %v", err)
	}
}

func TestMistakesAreFoundWhenBinding(t *testing.T) {
	schema := batch.Schema{{Name: "amount", Type: batch.Int}}
	for want, f := range map[string]ops.Function{
		`Filter(amont): no column "amont"; did you mean "amount"?`: ops.Filter("amont", func(int) bool { return true }),
		`Filter(amount): the function is nil`:                      ops.Filter[int]("amount", nil),
		`Apply(amount -> x): `:                                     ops.Apply("amount", "x", strings.ToUpper),
		`column "amount" is of type int`:                           ops.Split("amount", "word"),
		`emit a struct`:                                            ops.Row(func(context.Context, struct{}, func(int)) error { return nil }),
	} {
		if _, err := f(schema); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestClosuresDoNotAllocateForEachRow(t *testing.T) {
	in := batchOf(lo.Range(10_000)...)
	runner := lo.Must(ops.Apply("v", "w", func(v int) int { return v + 1 })(in.Schema())).NewRunner()
	if n := testing.AllocsPerRun(3, func() { lo.Must(runner(t.Context(), in)) }); n > 100 {
		t.Errorf("%v allocations for 10,000 rows", n)
	}
}

func FuzzSplit(f *testing.F) {
	f.Add(strings.Repeat("to be\u00a0or\u2003not ", 5), "\x85é\t\x00 ")
	f.Fuzz(func(t *testing.T, a, b string) {
		a, b = strings.ToValidUTF8(a, "\u0085"), strings.ToValidUTF8(b, "\u3000")
		out := lo.Must(run(t, ops.Split("v", "word"), batchOf(a, "", b)))
		first, last := strings.Fields(a), strings.Fields(b)
		rows := slices.Concat(slices.Repeat([]int32{0}, len(first)), slices.Repeat([]int32{2}, len(last)))
		if words := valuesOf[string](out.Columns[0]); !slices.Equal(words, slices.Concat(first, last)) || !slices.Equal(out.Rows, rows) {
			t.Fatalf("%q, %q: words %q in rows %v", a, b, words, out.Rows)
		}
	})
}
