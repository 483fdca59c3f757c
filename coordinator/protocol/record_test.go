package protocol

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/coordinator"
)

func TestRecordRoundTrip(t *testing.T) {
	want := Record{
		Incarnation: "x",
		Batch:       BatchID{Txid: 1<<63 + 1, Attempt: Attempt{Epoch: 2, Counter: 3}},
		Streams:     map[string]Stream{"s": {Positions: coordinator.Positions{"caf\xe9.log": {0, 0xff}, "": {}}, LastRead: 7, Trial: Trial{Passed: true, Failed: 4}, Largest: Largest{"caf\xe9.log": {-5, 7, 1 << 62}}}},
		Totals:      Totals{Records: 3, Skipped: 2, DeadLetters: 1, DroppedLetters: 4, Late: 5, PartlyLate: 6},
		Time:        Time{Watermarks: map[string]int64{"s": -4}, Finished: true, Clock: 5, Due: EndOfTime, More: true, Behind: map[string]Frontier{"t": {Through: 3, Tie: []byte{0xff}}}},
		Catalog:     []byte(`{"a":1}`),
	}
	data, err := want.Encode()
	if err != nil {
		t.Fatal(err)
	}
	got, err := DecodeRecord(data)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestUnreadableRecordIsNeverAFreshStart(t *testing.T) {
	for data, want := range map[string]string{
		``:                             "unreadable",
		`{}`:                           "unreadable",
		`{"version":1}`:                "unreadable",
		`{"version":3,"batch":"next"}`: "format version 3",
	} {
		if _, err := DecodeRecord([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("DecodeRecord(%q) = %v, want %q", data, err, want)
		}
	}
}
