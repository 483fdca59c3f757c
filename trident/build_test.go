package trident_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

func TestAllMistakesAreReportedWithTheirLines(t *testing.T) {
	topology := trident.New("test")
	_, _, first, _ := runtime.Caller(0)
	s := topology.Stream("events", memlog.New("a", 1).Bounded(), format.JSON[event]()).
		Each(ops.Apply("usr", "upper", strings.ToUpper)).
		Each(ops.Filter("bytes", func(string) bool { return true }))
	s.GroupBy("uper").PersistentAggregate("a", ops.Count()).NewValues().Project("only a consequence")
	s.GroupBy("user").PersistentAggregate("a", ops.Sum("page"))
	s.PersistentAggregate("b c", ops.Count(), ops.Count())
	topology.Stream("events", nil, nil)
	s.Each(ops.Apply("user", "user", strings.ToLower))

	dir := filepath.Join(t.TempDir(), "state")
	_, err := topology.Start(t.Context(), trident.Config{Dir: dir})
	got := strings.Split(fmt.Sprint(err), "\n")
	want := []lo.Tuple2[int, string]{
		{A: 2, B: `no column "usr"; did you mean "User"?`},
		{A: 3, B: `Filter(bytes)`},
		{A: 4, B: `GroupBy: no column "uper"; did you mean`},
		{A: 5, B: `sum(page): column "page" is of type string`},
		{A: 5, B: `already a table "a"`},
		{A: 6, B: `"b c" cannot name a table`},
		{A: 6, B: `two columns are named "count"`},
		{A: 7, B: `already a stream "events"`},
		{A: 7, B: `needs a source and a format`},
		{A: 8, B: `"user" differs from "User" only in case`},
	}
	if len(got) != len(want) {
		t.Fatal(err)
	}
	for i, w := range want {
		contains(t, got[i], fmt.Sprintf("build_test.go:%d: ", first+w.A), w.B)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("the state folder was made")
	}
}

func TestStateIsNeverTemporaryByDefault(t *testing.T) {
	topology, _ := byUser(memlog.New("a", 1).Bounded())
	_, err := topology.Start(t.Context(), trident.Config{Parallelism: -1})
	contains(t, err, "Config.Dir", "Config.Temporary", "Config.Parallelism is -1")
}

func TestMissingInputChangesNothing(t *testing.T) {
	dir := t.TempDir()
	topology, _ := byUser(file.Lines(filepath.Join(dir, "absent.json")))
	_, err := topology.Start(t.Context(), trident.Config{Dir: filepath.Join(dir, "state")})
	contains(t, err, "absent.json")
	equal(t, len(lo.Must(os.ReadDir(dir))), 0)
}

func TestExplain(t *testing.T) {
	topology := trident.New("test")
	s := topology.Stream("events", memlog.New("a", 1).Bounded(), format.JSON[event]()).
		Each(ops.Filter("bytes", func(n int) bool { return n > 0 })).
		Project("user", "page")
	s.GroupBy("user").PersistentAggregate("users", ops.Count()).
		NewValues().Aggregate(ops.Max("count"))
	s.Each(ops.Split("user", "word")).PersistentAggregate("words", ops.Count())
	equal(t, lo.Must(topology.Explain(trident.Config{Parallelism: 3})), `spout coordinator x1
bolt read:events x3
  | log a
bolt decode:events x3
  from read:events
  | decode (User string, Bytes int)
  | Filter(bytes)
  | + combine
  |   shuffle to table:users
  | + Split(user -> word)
  |   combine
  |   shuffle to table:words
bolt table:users x3
  from decode:events
  | count() by (user string)
  | combine
  | shuffle to aggregate:1
bolt aggregate:1 x1
  from table:users
  | max(count int) by ()
bolt table:words x1
  from decode:events
  | count() by ()
bolt dead-letters x1
  from decode:events
  from table:users
  from aggregate:1
`)
}

func TestNameHasUpTo200Letters(t *testing.T) {
	for n, want := range map[int]bool{200: false, 201: true} {
		err := trident.New(strings.Repeat("é", n)).Err()
		equal(t, err != nil && strings.Contains(err.Error(), "cannot name a"), want)
	}
}
