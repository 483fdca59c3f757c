package durability

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"log/slog"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	diff "github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	"go.uber.org/goleak"

	"github.com/galestream/gale/test/testenv"
	"github.com/galestream/gale/trident"
)

var seed = flag.Uint64("seed", 1, "the seed of the random tests")

func TestMain(m *testing.M) {
	// The images of the loop devices stay on a disk.
	if os.Getenv("GALE_TEST_LOOP") == "" {
		testenv.Prepare()
	}
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !diff.Equal(want, got) {
		t.Fatalf("%s (-want +got):\n%.3000s", what, diff.Diff(want, got))
	}
}

// answer has every number in a job's state, by table and key.
type answer map[string]int64

func (a answer) add(n int64, key ...any) { a[fmt.Sprintln(key...)] += n }

func digest(text string) int64 { return int64(crc32.ChecksumIEEE([]byte(text))) }

// expected works the answer out. What timers do is part of it only once all have fired.
func expected(records int64, finished bool) answer {
	a, sums, last := answer{}, map[string]int64{}, map[string]int64{}
	for i := range records {
		s, sound := saleAt(i)
		if !sound {
			a.add(digest(fmt.Sprint("broken ", i)), "letter", i)
			continue
		}
		sums[s.User], last[s.Doc] = sums[s.User]+s.Amount, i
		a.add(1, "count", s.User)
		a.add(s.Amount, "sum", s.User)
		a.add(1, "minute", s.Shop, s.Time.Unix()/60)
		if finished {
			a.add(1, "closed", s.Shop)
			a.add(1, "set", s.Shop)
			a.add(1, "fired", s.Shop)
		}
	}
	for doc, id := range last {
		a.add(digest(textOf(id)), "doc", doc)
	}
	users := slices.SortedFunc(maps.Keys(sums), func(a, b string) int { return cmp.Compare(sums[b], sums[a]) })
	for i, user := range lo.Slice(users, 0, 5) {
		a.add(sums[user], "best", i+1, user)
	}
	return a
}

// soldIn returns the rows that the sink is to have.
func soldIn(records int64) []sold {
	return lo.FilterMap(lo.RangeFrom[int64](0, int(records)), func(i int64, _ int) (sold, bool) { return sold{i}, lo.T2(saleAt(i)).B })
}

func eachRow[T any](t *testing.T, s *trident.Stored, name string, f func(T)) error {
	table, err := s.Table(name)
	if err != nil {
		return err
	}
	rows, _, err := trident.Rows[T](t.Context(), table)
	lo.ForEach(rows, func(row T, _ int) { f(row) })
	return err
}

func answerIn(t *testing.T, s *trident.Stored) (answer, error) {
	a := answer{}
	err := errors.Join(
		s.DeadLetters(t.Context(), func(l trident.DeadLetter) error { a.add(digest(string(l.Value)), "letter", l.Offset); return nil }),
		eachRow(t, s, "users", func(r struct {
			User       string
			Count, Sum int64
		}) {
			a.add(r.Count, "count", r.User)
			a.add(r.Sum, "sum", r.User)
		}),
		eachRow(t, s, "best", func(r struct {
			User      string
			Rank, Sum int64
		}) {
			a.add(r.Sum, "best", r.Rank, r.User)
		}),
		eachRow(t, s, "docs", func(r struct{ Doc, Last string }) { a.add(digest(r.Last), "doc", r.Doc) }),
		eachRow(t, s, "minutes", func(r struct {
			Shop  string
			Start time.Time `gale:"window_start"`
			Sales int64
		}) {
			a.add(r.Sales, "minute", r.Shop, r.Start.Unix()/60)
		}),
	)
	if !s.Stats().Finished {
		return a, err
	}
	return a, errors.Join(err,
		eachRow(t, s, "closed", func(r struct {
			Shop string
			Sum  int64
		}) {
			a.add(r.Sum, "closed", r.Shop)
		}),
		eachRow(t, s, "reminders", func(r struct {
			Shop       string
			Set, Fired int64
		}) {
			a.add(r.Set, "set", r.Shop)
			a.add(r.Fired, "fired", r.Shop)
		}),
	)
}

// audit fails the test if a folder gives a wrong answer for the records that it
// says it has read. It returns any refusal to read it, and any damage that Verify finds.
func audit(t *testing.T, dir string) (stats trident.Stats, err error) {
	t.Helper()
	s, err := trident.Inspect(dir)
	if err != nil {
		return stats, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	stats = s.Stats()
	if stats.Txid == 0 {
		return stats, nil
	}
	got, err := answerIn(t, s)
	if err == nil {
		equal(t, fmt.Sprintf("the state after %d records", stats.Records), got, expected(stats.Records, stats.Finished))
	}
	damage, stopped := s.Verify(t.Context())
	must(t, stopped)
	if err != nil && len(damage) == 0 {
		t.Fatalf("Verify finds nothing, but a read fails: %v", err)
	}
	return stats, errors.Join(append(damage, err)...)
}

// wantState is audit for a folder that must be sound, and have read so many records.
func wantState(t *testing.T, dir string, records int64, finished bool) {
	t.Helper()
	stats, err := audit(t, dir)
	must(t, err)
	equal(t, "the records read, and whether they are all", []any{stats.Records, stats.Finished}, []any{records, finished})
}
