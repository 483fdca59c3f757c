package sink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/state"
)

// item is a row. N is a hundred times its txid, plus its number.
type item struct{ N int }

var schema = lo.Must(batch.SchemaOf[item]())

// output knows nothing of markers but to store and compare them.
type output struct {
	info   coordinator.SinkInfo
	writes []written
	// fail, if set, takes the place of the next Write.
	fail func(coordinator.Delivery) error
}

type written struct {
	to   coordinator.Marker
	rows []int
}

func (o *output) Info() coordinator.SinkInfo { return o.info }

func (o *output) Open(context.Context, coordinator.SinkSpec) (coordinator.Writer, error) {
	return o, nil
}

func (o *output) Marker(context.Context) (coordinator.Marker, error) {
	return lo.LastOrEmpty(o.writes).to, nil
}

func (o *output) Write(_ context.Context, d coordinator.Delivery) error {
	if fail := o.fail; fail != nil {
		o.fail = nil
		return fail(d)
	}
	if !o.info.Unmarked && d.From != lo.LastOrEmpty(o.writes).to {
		return fmt.Errorf("the marker is not %v", d.From)
	}
	w := written{to: d.To}
	for i, rows := range d.Rows {
		for row, n := range rows.Column(0).Ints() {
			if number := d.Numbers[i][row]; int64(number) != n%100 {
				return fmt.Errorf("row %d has the number %d", n, number)
			}
			w.rows = append(w.rows, int(n))
		}
	}
	o.writes = append(o.writes, w)
	return nil
}

func (*output) Close() error { return nil }

func (o *output) rows() []int {
	return lo.FlatMap(o.writes, func(w written, _ int) []int { return w.rows })
}

// rig is an outbox whose writes are made one by one.
type rig struct {
	*Outbox
	t   *testing.T
	out *output
	// all has every row that has committed.
	all []int
}

const rowsInFrame = 3

// newRig commits a batch of so many frames for each count, from txid 1 on.
func newRig(t *testing.T, info coordinator.SinkInfo, frames ...int) *rig {
	r := &rig{t: t, out: &output{info: info}}
	r.Outbox = &Outbox{Store: openStore(t, t.TempDir())}
	epoch := lo.Must(r.Store.RaiseEpoch())
	for i, count := range frames {
		id := state.BatchID{Txid: uint64(i + 1), Attempt: state.Attempt{Epoch: epoch}}
		for numbers := range slices.Chunk(lo.RangeFrom(100*(i+1), count*rowsInFrame), rowsInFrame) {
			lo.Must0(r.Store.Append(OutboxJournal("out"), id, frameOf(numbers)))
			r.all = append(r.all, numbers...)
		}
		lo.Must0(r.Store.Commit(id, nil))
	}
	lo.Must0(r.restart())
	return r
}

func openStore(t *testing.T, dir string) *state.Store {
	store := lo.Must(state.Open(dir, state.Options{}))
	t.Cleanup(func() { lo.Must0(store.Close()) })
	return store
}

func frameOf(numbers []int) []byte {
	w := lo.Must(batch.NewWriter[item](""))
	for _, n := range numbers {
		lo.Must0(w.Write(&item{n}))
	}
	return lo.Must(batch.AppendFrame(nil, w.Finish()))
}

// restart forgets all that is not in the store. A write takes two frames.
func (r *rig) restart() error {
	r.Outbox = &Outbox{
		Sink: r.out, Store: r.Store, Incarnation: "a", Runs: []JobRun{{ID: "b"}}, SetAside: r.SetAside,
		Spec:       coordinator.SinkSpec{Name: "out", Schema: schema, Logger: slog.New(slog.DiscardHandler)},
		writeBytes: 2 * len(frameOf(lo.Range(rowsInFrame))),
	}
	return r.Open(r.t.Context())
}

func (r *rig) write(times int) {
	for range times {
		lo.Must(r.writeNext(r.t.Context()))
	}
}

func (r *rig) waiting() int { return lo.Must(r.progress()).Batches }

func (r *rig) drain() {
	for r.waiting() > 0 {
		r.write(1)
	}
}

// loseAnswer makes a write that takes effect and is not acknowledged.
func (r *rig) loseAnswer() {
	lost := errors.New("lost")
	r.out.fail = func(d coordinator.Delivery) error { return errors.Join(r.out.Write(r.t.Context(), d), lost) }
	if _, err := r.writeNext(r.t.Context()); !errors.Is(err, lost) {
		r.t.Fatalf("got %v", err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func refused(t *testing.T, err error, why string) {
	t.Helper()
	if !errors.Is(err, coordinator.ErrMarker) || !coordinator.IsPermanent(err) || !strings.Contains(err.Error(), why) {
		t.Errorf("got %v, want a refusal with %q", err, why)
	}
}

func TestOnlyALargeBatchIsCut(t *testing.T) {
	r := newRig(t, coordinator.SinkInfo{TakesParts: true}, 1, 2, 5, 1, 1)
	r.drain()
	markers := lo.Map(r.out.writes, func(w written, _ int) string { return fmt.Sprint(w.to.Txid, " ", w.to.Incarnation) })
	equal(t, markers, []string{"2 a.b", "3 a.b+6", "3 a.b+12", "4 a.b", "5 a.b"})
	equal(t, r.out.rows(), r.all)
}

func TestASinkThatTakesNoPartsGetsEachTxidOnce(t *testing.T) {
	for unmarked, want := range map[bool][]uint64{false: {2, 3, 5}, true: {1, 2, 3, 4, 5}} {
		r := newRig(t, coordinator.SinkInfo{Unmarked: unmarked}, 1, 2, 5, 1, 1)
		r.drain()
		equal(t, lo.Map(r.out.writes, func(w written, _ int) uint64 { return w.to.Txid }), want)
		equal(t, r.out.rows(), r.all)
	}
}

func TestAWholeBatchGoesOnFromTheRowThatItsSinkNames(t *testing.T) {
	r := newRig(t, coordinator.SinkInfo{Unmarked: true}, 3)
	r.out.fail = func(coordinator.Delivery) error { return &coordinator.PartialWrite{Rows: 5} }
	r.drain()
	equal(t, r.out.rows(), r.all[5:])
}

func TestACrashAfterEveryWriteRepeatsNothing(t *testing.T) {
	for _, rewinds := range []bool{false, true} {
		r := newRig(t, coordinator.SinkInfo{TakesParts: true, Rewinds: rewinds}, 5, 1, 6)
		for r.waiting() > 0 {
			r.loseAnswer()
			lo.Must0(r.restart())
		}
		equal(t, r.out.rows(), r.all)
	}
}

func TestAnOutputThatGoesBack(t *testing.T) {
	// The writes end at rows 6 and 12 of txid 1, at its end, and at rows 6 and 12 of txid 2.
	for kept := 1; kept < 5; kept++ {
		r := newRig(t, coordinator.SinkInfo{TakesParts: true, Rewinds: true}, 6, 6)
		r.write(5)
		r.out.writes = r.out.writes[:kept]
		lo.Must0(r.restart())
		equal(t, lo.Must(r.progress()).acked.String(), positionOf(r.out.writes[kept-1].to).String())
		r.drain()
		equal(t, r.out.rows(), r.all)

		r = newRig(t, coordinator.SinkInfo{TakesParts: true}, 6, 6)
		r.write(5)
		r.out.writes = r.out.writes[:kept]
		refused(t, r.restart(), "the state expects row 11 of txid 2; one of the two is an older copy")
	}
}

func TestMarkersWithinABatchThatAreRefused(t *testing.T) {
	r := newRig(t, coordinator.SinkInfo{TakesParts: true}, 4)
	r.write(1)
	for marker, why := range map[coordinator.Marker]string{
		{}:                               "it has no marker",
		{Incarnation: "x.b+6", Txid: 1}:  "the state was wiped",
		{Incarnation: "a.x+6", Txid: 1}:  "a copy of the state",
		{Incarnation: "a.b+06", Txid: 1}: "a copy of the state",
		{Incarnation: "a.b+6", Txid: 2}:  "the state is an older copy",
	} {
		r.out.writes[0].to = marker
		refused(t, r.restart(), why)
	}
	r.out.writes[0].to = coordinator.Marker{Incarnation: "a.b+12", Txid: 1}
	lo.Must0(r.restart())
	_, err := r.writeNext(t.Context())
	refused(t, err, "has only 12 rows")
}

func TestAMarkerFromWithinABatchThatWasDropped(t *testing.T) {
	o := &Outbox{Incarnation: "a", Dropped: 9, Runs: RunsAtDrop([]JobRun{{ID: "b"}}, 6)}
	equal(t, o.mayFollowDrop(o.markerAt(position{txid: 7, rows: 3})), true)
	equal(t, o.mayFollowDrop(o.markerAt(position{txid: 6, rows: 3})), false)
}

func TestAnUnmarkedSinkGoesOnFromItsRow(t *testing.T) {
	r := newRig(t, coordinator.SinkInfo{TakesParts: true, Unmarked: true}, 3, 1)
	r.write(1)
	r.loseAnswer()
	lo.Must0(r.restart())
	r.write(1)
	equal(t, fmt.Sprint(r.out.writes[2]), fmt.Sprint(r.out.writes[1]))

	down := errors.New("down")
	r.out.fail = func(coordinator.Delivery) error { return &coordinator.PartialWrite{Rows: 2, Cause: down} }
	_, err := r.writeNext(t.Context())
	equal(t, errors.Is(err, down), true)

	// The place is in a backup too.
	pin := lo.Must(r.Store.Pin())
	defer pin.Release()
	var backup bytes.Buffer
	lo.Must0(pin.Snapshot(t.Context(), &backup))
	dir := t.TempDir()
	lo.Must0(state.Restore(t.Context(), dir, &backup, func(record []byte) ([]byte, error) { return record, nil }))
	r.Store = openStore(t, dir)
	r.out.writes = nil
	lo.Must0(r.restart())
	r.drain()
	equal(t, r.out.rows(), []int{108, 200, 201, 202})
}

func TestARowIsNamedByItsPlaceInTheBatch(t *testing.T) {
	r := newRig(t, coordinator.SinkInfo{TakesParts: true}, 5, 1)
	r.SetAside = []RowID{{Txid: 1, Row: 7}}
	r.write(1)
	r.out.fail = func(coordinator.Delivery) error { return &coordinator.RefusedRow{Index: 3, Cause: errors.New("never")} }
	_, err := r.writeNext(t.Context())
	refusal, _ := errors.AsType[*Refused](err)
	equal(t, refusal.RowID, RowID{Txid: 1, Row: 10})

	for id, want := range map[RowID]string{{1, 10}: `{"N":110}`, {1, 6}: `{"N":106}`, {2, 0}: `{"N":200}`, {1, 5}: "", {1, 15}: "", {2, -1}: "", {3, 0}: ""} {
		equal(t, string(lo.Must(WaitingRow(r.Store, "out", id))), want)
	}
	r.SetAside = append(r.SetAside, refusal.RowID)
	r.drain()
	equal(t, r.out.rows(), lo.Without(r.all, 107, 110))
}
