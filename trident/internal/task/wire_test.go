package task

import (
	"fmt"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/trident/internal/col"
)

func testPart() Part {
	ints := col.Of(batch.Int, []int64{7, 8}, (*batch.Builder).AppendInt)
	return Part{
		Batch: protocol.BatchID{Txid: 1 << 40, Attempt: protocol.Attempt{Epoch: 2, Counter: 3}}, Place: Place{4, 5}, Side: 1, Combined: true,
		Rows:  batch.New(batch.Schema{{Name: "n", Type: batch.Int}}, []*batch.Column{ints}, 2),
		Order: batch.BytesColumn([][]byte{{2}, {1}}), Marks: batch.BytesColumn([][]byte{nil, {9}}),
	}
}

func show(p Part) string {
	text := fmt.Sprint(p.Batch, p.Place, p.Side, p.Oversize, p.Combined, p.Rows.Schema())
	for _, slot := range p.slots() {
		text += fmt.Sprint(" ", *slot != nil)
	}
	return text
}

func TestAPartArrivesWithItsSlots(t *testing.T) {
	sent := testPart()
	got := lo.Must(DecodePart(lo.Must(EncodePart(sent))))
	if show(got) != show(sent) || got.Rows.Column(0).Ints()[1] != 8 || got.Order.Bytes(0)[0] != 2 || !got.Marks.IsNull(0) {
		t.Errorf("%s arrives as %s", show(sent), show(got))
	}
}

func FuzzTuples(f *testing.F) {
	f.Add(lo.Must(EncodePart(testPart())))
	f.Add(lo.Must(encodeEnd(End{Batch: testPart().Batch, Senders: 2, Parts: 6, Hold: protocol.EndOfTime, Oversize: true})))
	f.Fuzz(func(t *testing.T, sent []byte) {
		if e, err := decodeEnd(sent); err == nil && lo.Must(decodeEnd(lo.Must(encodeEnd(e)))) != e {
			t.Fatalf("%+v changes on its way", e)
		}
		if p, err := DecodePart(sent); err == nil {
			if again := lo.Must(DecodePart(lo.Must(EncodePart(p)))); show(again) != show(p) {
				t.Fatalf("%s arrives as %s", show(p), show(again))
			}
		}
	})
}
