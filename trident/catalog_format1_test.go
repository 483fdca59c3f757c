package trident_test

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/internal/catalog"
)

// format1Specimen returns the commit record that the first release wrote for everyOperator,
// and the differences for which that release then refused each change. It accepted those without any.
func format1Specimen() (protocol.Record, map[pipelineChange][]string) {
	var specimen struct {
		Record      json.RawMessage
		Differences map[pipelineChange][]string
	}
	lo.Must0(json.Unmarshal(lo.Must(os.ReadFile("testdata/format-1-catalog.json")), &specimen))
	return lo.Must(protocol.DecodeRecord(specimen.Record)), specimen.Differences
}

// specimenInEachFormat also has it as an offline tool leaves it, and as a run of the unchanged pipeline does.
func specimenInEachFormat() map[string]protocol.Record {
	old, _ := format1Specimen()
	mended, run := old, old
	mended.Catalog = lo.Must(catalog.Decode(old)).Encode()
	run.Catalog = lo.Must(reconcile("", old)).Encode()
	return map[string]protocol.Record{"format 1": old, "after a tool": mended, "after a run": run}
}

func reconcile(change pipelineChange, last protocol.Record) (catalog.Reconciled, error) {
	return catalog.Reconcile(trident.Declared(everyOperator(change)), catalog.Start{Last: last})
}

func TestFormat1CatalogMigratesToWhatThePipelineDeclares(t *testing.T) {
	record, _ := format1Specimen()
	migrated := lo.Must(catalog.Decode(record))
	declared := trident.Declared(everyOperator(""))
	equal(t, len(migrated.Tables), len(declared.Tables))
	for _, want := range declared.Tables {
		if want.Name == "pairs" || want.Name == "oddly" {
			continue // their columns' names cannot be told from a list
		}
		want.Migrated = true
		for i := range want.Contents.Slots {
			want.Contents.Slots[i].Since = 1
		}
		equal(t, string(lo.Must(json.Marshal(migrated.Tables[want.Name]))), string(lo.Must(json.Marshal(want.Table))))
	}
	for _, want := range declared.Streams {
		equal(t, migrated.Streams[want.Name], catalog.Stream{Input: want.Input, Began: 1, Timing: want.Timing})
	}
}

// reworded turns the first release's description of a join or a Process into today's.
var reworded = strings.NewReplacer(
	"stored state (", "stored process with state (",
	"now state (", "now process with state (",
	"stored join of (", "stored window join with left rows (",
	"now join of (", "now window join with left rows (",
	") and (", "), right rows (",
)

func TestEachChangeGetsTheVerdictOfTheFirstRelease(t *testing.T) {
	_, differences := format1Specimen()
	site := regexp.MustCompile(`\w+\.go:\d+`)
	for format, last := range specimenInEachFormat() {
		for change, old := range differences {
			var want []string
			for _, difference := range old {
				// A ranking no longer repeats what is said of its table.
				if !strings.Contains(difference, ": stored ranking ") {
					want = append(want, reworded.Replace(difference))
				}
			}
			var got []string
			if _, err := reconcile(change, last); errors.Is(err, trident.ErrMismatch) {
				lines := strings.Split(site.ReplaceAllString(err.Error(), "SITE"), "\n")
				got = lo.Map(lines[1:len(lines)-1], func(line string, _ int) string { return strings.TrimSpace(line) })
			} else if err != nil {
				t.Fatal(err)
			}
			if !slices.Equal(got, want) || len(got) == 0 && len(old) > 0 {
				t.Errorf("%s, with another %s:\n got %q\nwant %q", format, change, got, want)
			}
		}
	}
}

func TestOnlyWhatChangedIsMadeAgain(t *testing.T) {
	type work struct {
		Stale []string
		Due   bool
	}
	for _, last := range specimenInEachFormat() {
		for change, want := range map[pipelineChange]work{
			"":                 {},
			"filter":           {},
			"time to expire":   {},
			"lateness":         {Due: true},
			"ranking's size":   {Stale: []string{"best"}, Due: true},
			"ranking's order":  {Stale: []string{"best"}, Due: true},
			"ranking's column": {Stale: []string{"best"}, Due: true},
			"keep":             {Stale: []string{"busiest", "minutes"}, Due: true},
			"closed windows":   {Stale: []string{"sliding"}, Due: true},
		} {
			next := lo.Must(reconcile(change, last))
			equal(t, work{Stale: catalog.Names(next.Stale), Due: next.Due}, want)
		}
	}
}
