package format_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

// checkAfter is checkOutcomes for records that follow a run of good ones, whose shape the decoder has learnt.
func checkAfter(t *testing.T, f batch.Format, good string, cases map[string]string) {
	t.Helper()
	checkOutcomes(t, f, cases)
	for record := range cases {
		got := decode(t, f, recordsOf(good, good, good, record, record, strings.Repeat(" ", 100)))
		outcomes := encode(t, got.Rows)[3:]
		for _, r := range got.Refused {
			outcomes = append(outcomes, "refused: "+r.Cause.Error())
		}
		if diff := cmp.Diff(slices.Repeat([]string{outcome(t, f, record)}, 2), outcomes); diff != "" {
			t.Errorf("%s after %s: %s", record, good, diff)
		}
	}
}

func TestShortNamesMatchOnlyExactly(t *testing.T) {
	checkAfter(t, ints("q", "ap", "é", "qty", "o.p", "order.v"), `{"q":1}`, map[string]string{
		`{"q":1,"ap":2,"é":3,"qty":4,"o":{"p":5},"order":{"v":6}}`: `{"q":1,"ap":2,"é":3,"qty":4,"o.p":5,"order.v":6}`,
		`{"Q":1,"AP":2,"É":3,"QTY":4,"O":{"p":5},"ORDER":{"v":6}}`: `{"q":null,"ap":null,"é":null,"qty":4,"o.p":null,"order.v":6}`,
		`{"Q":"text","O":[],"o.P":5,"order":{"V":6}}`:              `{"q":null,"ap":null,"é":null,"qty":null,"o.p":null,"order.v":null}`,
	})
	type trade struct {
		Quantity *int `json:"q"`
		Price    *int `gale:"p"`
	}
	checkOutcomes(t, format.JSON[trade](), map[string]string{`{"Q":700,"P":1}`: `{"q":null,"p":null}`})
}

func TestShortFieldsWithoutTags(t *testing.T) {
	type point struct {
		ID  int
		Q   int
		Geo struct{ X int }
	}
	checkAfter(t, format.JSON[point](), `{"id":1,"Q":2}`, map[string]string{
		`{"Id":1,"Q":2,"geo":{"x":3}}`: `{"ID":1,"Q":2,"Geo.X":3}`,
		`{"ID":1,"id":9}`:              `{"ID":1,"Q":null,"Geo.X":null}`,
	})
	checkOutcomes(t, format.JSON[point](), map[string]string{`{"q":2}`: `{"ID":null,"Q":2,"Geo.X":null}`})
	for want, records := range map[string][]string{
		"Q=q Q=Q":         {`{"q":2}`, `{"Q":700}`, `{"q":2}`},
		"Q=Q Q=q":         {`{"Q":700,"q":2}`, `{"q" : 2}`},
		"ID=id ID=Id":     {`{"id":1}`, `{"id":1}`, `{"Id":1}`},
		"Geo.X=X Geo.X=x": {`{"geo":{"X":1}}`, `{"geo":{"x":1}}`},
	} {
		if got := spellings(t, format.JSON[point](), []int{0, 1, 2}, records...); got != want {
			t.Errorf("%s: got %q, want %q", records, got, want)
		}
		if got := spellings(t, format.JSON[point](), nil, records...); got != "" {
			t.Errorf("%s: got %q for fields that are not in use", records, got)
		}
	}
	type both struct {
		Q     int
		Small int `json:"q"`
	}
	checkOutcomes(t, format.JSON[both](), map[string]string{`{"q":2}`: `{"Q":null,"q":2}`, `{"q":2,"Q":7}`: `{"Q":7,"q":2}`})
}

func TestAnOlderStreamKeepsIgnoringCase(t *testing.T) {
	older := ints("ID", "q").(batch.Revised).AsOf(1)
	checkAfter(t, older, `{"q":1,"Q":9}`, map[string]string{`{"id":1,"q":2}`: `{"ID":1,"q":2}`})
	checkOutcomes(t, older, map[string]string{`{"Q":2}`: `{"ID":null,"q":2}`})
	if got := spellings(t, older, []int{0, 1}, `{"q":2,"id":1}`, `{"Q":700,"ID":2}`); got != "q=q q=Q" {
		t.Errorf("got %q, want only the name of one letter", got)
	}
}

// spellings returns each field and key that a decoder of some columns reports.
func spellings(t *testing.T, f batch.Format, columns []int, records ...string) string {
	t.Helper()
	var seen []string
	for _, s := range decodeWith(t, f.NewDecoder(columns), recordsOf(records...)).Spellings {
		seen = append(seen, s.Field+"="+s.Key)
	}
	return strings.Join(seen, " ")
}

func TestAPathThatMeetsNoObjectIsRefused(t *testing.T) {
	const none, one = `{"order.item.qty":null}`, `{"order.item.qty":1}`
	cases := map[string]string{
		`{"order":[{"item":{"qty":1}}]}`: `!field "order.item.qty": found an array at byte 10, want an object as "order"`,
		`{"order":"{\"item\":1}"}`:       `!found the string`,
		`{"order":7}`:                    `!found the number 7`,
		`{"ORDER":false}`:                `!found false`,
		`{"order":{"item":[]}}`:          `!want an object as "order.item"`,
		`{"order":{"item":7}}`:           `!want an object as "order.item"`,
		`{"order.item":7}`:               `!want an object as "order.item"`,
		`{"order":null}`:                 none,
		`{"order":{"item":null}}`:        none,
		`{"order":{}}`:                   none,

		`{"order":7,"order":{"item":{"qty":1}}}`: one,
		`{"order":{"item":{"qty":1}},"order":7}`: `!found the number 7`,
		`{"order":{"item":7},"order":null}`:      none,
		`{"order":"a","order.item.qty":1}`:       one,
		`{"order":"a","order.item.qty":null}`:    none,
		`{"order":{},"Order":7}`:                 none,
		`{"Order":{},"order":7}`:                 `!found the number 7`,
	}
	for _, good := range []string{`{"order":null}`, `{"order":{"item":null}}`, `{"order.item":null}`, `{"order":{"item":{"qty":1}},"order":null}`} {
		checkAfter(t, ints("order.item.qty"), good, cases)
	}
	checkAfter(t, ints("a", "a.b"), `{"a":null}`, map[string]string{`{"a":1}`: `!field "a.b"`})
}
