package table

import (
	"errors"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/col"
)

func encodedInt(n int64) []byte {
	return batch.EncodeRows([]*batch.Column{col.Of(batch.Int, []int64{n}, (*batch.Builder).AppendInt)}, 1).Bytes(0)
}

func FuzzEntries(f *testing.F) {
	sliding, session := ops.Sliding(10*time.Second, time.Second), ops.Session(time.Second)
	layouts := []Layout{{}, {Window: &sliding}, {Window: &session}, {Ranked: true}, {Window: &sliding, Ranked: true}}
	key, value := encodedInt(7), encodedInt(3)
	windowed, best := WithSuffix(nil, key, 5), Ranked{Rank: "r", Key: key, Value: value}.Append(nil)
	f.Add(uint8(0), key, value)
	f.Add(uint8(1), windowed, AppendSpan(AppendSpan(nil, 0, 2, value), 5, 5, value))
	f.Add(uint8(1), windowed, AppendSpan(nil, 0, 1<<30, value))
	f.Add(uint8(2), windowed, AppendSpan(nil, 5, 1e9, value))
	f.Add(uint8(3), []byte{}, best)
	f.Add(uint8(4), AppendSuffix(nil, 5e9), best)
	f.Fuzz(func(t *testing.T, kind uint8, key, value []byte) {
		l := layouts[int(kind)%len(layouts)]
		l.Keys = batch.Schema{{Name: "key", Type: batch.Int}}
		l.State = batch.Schema{{Name: "count", Type: batch.Int}}
		l.Results = []int{0}
		if err := l.Verify(col.One(key), col.One(value)); err != nil {
			if !errors.Is(err, state.ErrCorrupt) && !errors.Is(err, batch.ErrCorrupt) {
				t.Fatalf("%v is not named as damage", err)
			}
		} else if l.Window == &sliding && !l.Ranked {
			spans := lo.Must(l.EntrySpans(nil, key, value))
			if windows := lo.SumBy(spans, func(s Span) int64 { return int64(s.N) }); windows > 10 {
				t.Fatalf("a block of 10 windows has %d", windows)
			}
		}
	})
}
