package format_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

func TestSurvey(t *testing.T) {
	s := format.NewSurvey("usr", "USER", "geo.city", "geo", "note", "broken", "list.x", "usr")
	records := recordsOf(
		"\ufeff"+`{"user":1e999,"geo":{"City":"Oslo"},"list":[{"x":1}],"empty":{}}`,
		`{"note":null,"\u001b[2J":1}`, `{"broken":1`, `[{"broken":1}]`, "", tombstone, `{"broken":1}`,
	)
	records.Refused = []batch.Refusal{{Index: 6, Cause: errors.New("cut short")}}
	s.Add(records)
	if diff := cmp.Diff([]string{"usr", "broken", "list.x"}, s.Missing()); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{`"\x1b[2J"`, "empty", "geo.City", "list", "note", "user"}, s.Seen()); diff != "" {
		t.Error(diff)
	}
	if s.Objects() != 2 {
		t.Errorf("%d objects, want 2", s.Objects())
	}
}

func TestSurveyFindsARareFieldAfterItsSample(t *testing.T) {
	s, common := format.NewSurvey("rare"), recordsOf(slices.Repeat([]string{`{"a":1}`}, 5000)...)
	if allocs := testing.AllocsPerRun(2, func() { s.Add(common) }); allocs > 0 || len(s.Missing()) != 1 {
		t.Errorf("%v allocations with the sample full; missing %v", allocs, s.Missing())
	}
	s.Add(recordsOf(`{"rare":1}`))
	if len(s.Missing()) != 0 || !slices.Equal(s.Seen(), []string{"a"}) {
		t.Errorf("missing %v, seen %v", s.Missing(), s.Seen())
	}
}

func TestSurveyIsBounded(t *testing.T) {
	members := lo.Times(200_000, func(i int) string { return fmt.Sprintf(`"k%d":0`, i) })
	s := format.NewSurvey("k199999")
	s.Add(recordsOf(`{"` + strings.Repeat("long", 100) + `":0,` + strings.Join(members, ",") + "}"))
	if seen := s.Seen(); len(seen) != 100 || seen[99] != "k99" || len(s.Missing()) != 0 {
		t.Errorf("seen %v, missing %v", seen, s.Missing())
	}
}
