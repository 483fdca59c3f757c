package catalog

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/state"
)

// The catalogs that the first release wrote are tested in package trident, which can build their pipeline.

func summing(slots ...Slot) Pipeline {
	entry := Table{Contents: Contents{Operator: Aggregate, Slots: slots}, Input: Input{{Kind: FromStream, Name: "in"}}, Streams: []string{"in"}}
	return Pipeline{Job: "job", Streams: []DeclaredStream{{Name: "in", Input: "log"}}, Tables: []DeclaredTable{{Name: "sums", Table: entry}}}
}

var narrowSum = Slot{Signature: "sum(x)", State: []batch.Type{batch.DecimalType(9)}}

// runUntil returns the commit that a pipeline leaves if it reads input up to a txid.
func runUntil(txid uint64, p Pipeline, last protocol.Record) protocol.Record {
	last.Catalog = lo.Must(Reconcile(p, Start{Last: last})).Encode()
	last.Batch.Txid = txid
	last.Streams = map[string]protocol.Stream{"in": {LastRead: txid}}
	return last
}

func TestSlotKeepsTheTxidAtWhichItBegan(t *testing.T) {
	p := summing(narrowSum)
	last := runUntil(5, p, protocol.Record{})
	added := p.Tables[0]
	added.Name = "added"
	added.AllowGaps = true
	p.Tables = append(p.Tables, added)
	last = runUntil(12, p, runUntil(9, p, last))

	tables := lo.Must(Decode(last)).Tables
	if first, second := tables["sums"].Contents.Slots[0].Since, tables["added"].Contents.Slots[0].Since; first != 1 || second != 6 {
		t.Errorf("the slots began at %d and %d, want 1 and 6", first, second)
	}
	if gaps := tables["added"].Gaps; !slices.Equal(gaps, []Gap{{From: 1, To: 5}}) {
		t.Errorf("the added table has the gaps %v", gaps)
	}
}

func TestSlotGoesOnOnlyFromOneThatItCanRead(t *testing.T) {
	last := runUntil(1, summing(narrowSum), protocol.Record{})
	wide := []batch.Type{batch.WideDecimal}
	for name, c := range map[string]struct {
		slot Slot
		goes bool
	}{
		"the same":           {narrowSum, true},
		"one that continues": {Slot{Signature: "wide(x)", Continues: "sum(x)", State: wide}, true},
		"another signature":  {Slot{Signature: "wide(x)", State: narrowSum.State}, false},
		"another type":       {Slot{Signature: "sum(x)", State: wide}, false},
		"continues another":  {Slot{Signature: "wide(x)", Continues: "sum(y)", State: wide}, false},
		"more columns":       {Slot{Signature: "wide(x)", Continues: "sum(x)", State: append(wide, batch.Int)}, false},
	} {
		_, err := Reconcile(summing(c.slot), Start{Last: last})
		if (err == nil) != c.goes || errors.Is(err, ErrContentsChanged) == c.goes || errors.Is(err, ErrMissedInput) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTableThatIsBackHasMissedInput(t *testing.T) {
	p := summing(narrowSum)
	without := Pipeline{Job: p.Job, Streams: p.Streams}
	last := runUntil(7, without, runUntil(3, p, protocol.Record{}))
	_, err := Reconcile(p, Start{Last: last})
	if !errors.Is(err, ErrMismatch) || !errors.Is(err, ErrMissedInput) || !strings.Contains(err.Error(), "batches 4 to 7") {
		t.Fatal(err)
	}
	p.Tables[0].AllowGaps = true
	if next := lo.Must(Reconcile(p, Start{Last: last})); !next.Due {
		t.Error("its timers are not looked at")
	}
}

func TestSinksColumnsMayChangeOnlyWhileNoRowsWait(t *testing.T) {
	writing := func(typ batch.Type) Pipeline {
		return Pipeline{Job: "job", Sinks: []DeclaredSink{{Name: "out", Sink: Sink{Schema: batch.Schema{{Name: "x", Type: typ}}}}}}
	}
	last := runUntil(1, writing(batch.DecimalType(9)), protocol.Record{})
	waiting := map[string]state.Backlog{"out": {Batches: 1}}
	_, idle := Reconcile(writing(batch.String), Start{Last: last})
	_, widened := Reconcile(writing(batch.WideDecimal), Start{Last: last, Outboxes: waiting})
	_, changed := Reconcile(writing(batch.String), Start{Last: last, Outboxes: waiting})
	if idle != nil || widened != nil || !errors.Is(changed, ErrMismatch) {
		t.Errorf("idle: %v\nwidened: %v\nchanged: %v", idle, widened, changed)
	}
}

func TestFormat1TextThatNoReleaseWroteIsRefused(t *testing.T) {
	const good = `{"tables":{"t":{"layout":{"state":[{"name":"n","type":{"kind":2}}],"results":[0]},"aggregators":["count()"],"window":"none","input":"stream s"}}}`
	lo.Must(decode([]byte(good)))
	for _, damage := range [][2]string{
		{`"none"`, `"Hopping(1s) with a lateness on t"`},
		{`"none"`, `"Tumbling(soon) with a lateness on t"`},
		{`"stream s"`, `""`},
		{`"stream s"`, `"merge of "`},
		{`["count()"]`, `[]`},
		{`[0]`, `[5]`},
		{`[0]}`, `[0],"ranked":true}`},
	} {
		_, err := decode([]byte(strings.Replace(good, damage[0], damage[1], 1)))
		if err == nil || !strings.Contains(err.Error(), "table t: ") {
			t.Errorf("%s: %v", damage[1], err)
		}
	}
}
