package stage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/state"
)

func oneInt(n int64) *batch.Column {
	return columnOf(batch.Int, []int64{n}, (*batch.Builder).AppendInt)
}

func encodedInt(n int64) []byte { return batch.EncodeRows([]*batch.Column{oneInt(n)}, 1).Bytes(0) }

func FuzzFields(f *testing.F) {
	f.Add(binary.AppendVarint(nil, -1))
	f.Add(binary.AppendVarint(nil, 1<<62))
	f.Fuzz(func(t *testing.T, b []byte) {
		want, size := binary.Varint(b)
		got := fields{rest: b}
		if n := got.number(); (got.err == nil) != (size > 0) || size > 0 && (n != want || len(got.rest) != len(b)-size) {
			t.Fatalf("got %d, %v; want %d of %d bytes", n, got.err, want, size)
		}
	})
}

func FuzzEntries(f *testing.F) {
	sliding, session := ops.Sliding(10*time.Second, time.Second), ops.Session(time.Second)
	layouts := []Layout{{}, {Window: &sliding}, {Window: &session}, {Ranked: true}, {Window: &sliding, Ranked: true}}
	key, value := encodedInt(7), encodedInt(3)
	windowed, best := withSuffix(nil, key, 5), ranked{rank: "r", key: key, value: value}.appendTo(nil)
	f.Add(uint8(0), key, value)
	f.Add(uint8(1), windowed, appendRun(appendRun(nil, 0, 2, value), 5, 5, value))
	f.Add(uint8(1), windowed, appendRun(nil, 0, 1<<30, value))
	f.Add(uint8(2), windowed, appendRun(nil, 5, 1e9, value))
	f.Add(uint8(3), []byte{}, best)
	f.Add(uint8(4), appendSuffix(nil, 5e9), best)
	f.Fuzz(func(t *testing.T, kind uint8, key, value []byte) {
		l := layouts[int(kind)%len(layouts)]
		l.Keys, l.State, l.Results = batch.Schema{{Name: "key", Type: batch.Int}}, batch.Schema{{Name: "count", Type: batch.Int}}, []int{0}
		if err := l.Verify(oneValue(key), oneValue(value)); err != nil {
			if !errors.Is(err, state.ErrCorrupt) && !errors.Is(err, batch.ErrCorrupt) {
				t.Fatalf("%v is not named as damage", err)
			}
		} else if spans := lo.Must(l.appendSpans(nil, key, value)); l.Window == &sliding && !l.Ranked {
			if windows := lo.SumBy(spans, func(s span) int64 { return int64(s.n) }); windows > 10 {
				t.Fatalf("a block of 10 windows has %d", windows)
			}
		}
	})
}

// The cutter reads runs by itself, for speed, and must accept just those that reads do.
func FuzzRuns(f *testing.F) {
	f.Add(appendRun(appendRun(nil, 0, 2, []byte("a")), 5, 5, []byte("b")))
	f.Add(bytes.Repeat(appendRun(nil, 0, 1, nil), 3))
	f.Fuzz(func(t *testing.T, value []byte) {
		g := grid{size: 10, slide: 1, perBlock: 10}
		spans, readErr := g.appendRuns(nil, appendSuffix(nil, 0), value)
		c, touched := newCutter(g), &state.Touched{Keys: oneValue(nil), Values: oneValue(value), Groups: [][]uint32{{0}}}
		_, cutErr := c.cut(touched, []piece{{from: 3, to: 4}})
		if (readErr == nil) != (cutErr == nil) {
			t.Fatalf("a read says %v, and the cutter %v", readErr, cutErr)
		}
		for i := 0; readErr == nil && i < len(spans); i++ {
			if s, run := spans[i], c.runs[i]; s.start != int64(run.from) || s.n != run.to-run.from || !bytes.Equal(s.value, value[run.value:][:run.size]) {
				t.Fatalf("a read finds %+v, and the cutter %+v", s, run)
			}
		}
	})
}

func FuzzTimers(f *testing.F) {
	f.Add(encodeBundle([]timer{{at: -5, key: []byte("a")}, {at: 1 << 60, key: []byte("b"), payload: appendField(nil, []byte{1})}}))
	f.Fuzz(func(t *testing.T, stored []byte) {
		timers, err := appendBundle(nil, 0, stored)
		if err != nil || len(timers) == 0 {
			return
		}
		if again, err := appendBundle(nil, 0, encodeBundle(timers)); err != nil || !reflect.DeepEqual(again, timers) {
			t.Fatalf("%v is read back as %v, %v", timers, again, err)
		}
		if sorted := sortDue(timers); !lo.IsSortedBy(sorted, func(tm timer) int64 { return tm.at }) {
			t.Fatalf("%v is out of order", sorted)
		}
	})
}

func FuzzJournal(f *testing.F) {
	letters := lo.Must(batch.NewWriter[DeadLetter](""))
	lo.Must0(letters.Write(&DeadLetter{Txid: 1, Cause: "broken", Value: []byte("{")}))
	frame := lo.Must(batch.AppendFrame(nil, letters.Finish()))
	f.Add(frame)
	f.Add(bytes.Repeat(frame, 2))
	f.Fuzz(func(t *testing.T, frames []byte) {
		if err := VerifyJournal(DeadLettersID, 1, frames); err != nil {
			if !errors.Is(err, state.ErrCorrupt) {
				t.Fatalf("%v is not named as damage", err)
			}
		} else if !bytes.Equal(frames, bytes.Repeat(frame, len(frames)/len(frame))) {
			t.Fatal("a changed frame is accepted")
		}
	})
}

func FuzzTuples(f *testing.F) {
	id := protocol.BatchID{Txid: 1 << 40, Attempt: protocol.Attempt{Epoch: 2, Counter: 3}}
	rows := batch.New(batch.Schema{{Name: "n", Type: batch.Int}}, []*batch.Column{oneInt(7)}, 1)
	f.Add(lo.Must(encodeData(data{Batch: id, Place: place{4, 5}, Side: 1, Combined: true, Rows: rows})))
	f.Add(lo.Must(encodeData(data{Batch: id, Rows: rows, Marks: oneValue(newMark(8, place{4, 5}, 0))})))
	f.Add(lo.Must(encodeEnd(end{Batch: id, Count: 6})))
	f.Fuzz(func(t *testing.T, sent []byte) {
		if e, err := decodeEnd(sent); err == nil && lo.Must(decodeEnd(lo.Must(encodeEnd(e)))) != e {
			t.Fatalf("%+v changes on its way", e)
		}
		if d, err := decodeData(sent); err == nil {
			again := lo.Must(decodeData(lo.Must(encodeData(d))))
			if again.Batch != d.Batch || again.Place != d.Place || again.Side != d.Side || again.Combined != d.Combined || again.Rows.Column(0).Ints()[0] != 7 {
				t.Fatalf("%+v arrives as %+v", d, again)
			}
			if d.Marks != nil && limitOf(again.Marks.Bytes(0)) != 8 {
				t.Fatalf("the mark %x arrives as %x", d.Marks.Bytes(0), again.Marks.Bytes(0))
			}
		}
	})
}
