package recordbatch

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/galestream/gale/batch"
)

func TestThePlainPathAgreesWithTheGeneralOne(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	number := func() int64 { return random.Int64N(1<<random.IntN(15)+2) - 2 }
	plain := 0
	for range 100_000 {
		body := binary.AppendVarint(binary.AppendVarint([]byte{0}, number()), number())
		for range 2 {
			size := number() % 300
			body = append(binary.AppendVarint(body, size), make([]byte, max(size, 0))...)
		}
		data := append(binary.AppendVarint([]byte{0xff}, int64(len(body)+1)), append(body, make([]byte, random.IntN(30))...)...)
		if random.IntN(3) == 0 {
			data[random.IntN(min(len(data), 12))] ^= 1 << random.IntN(8)
		}
		h := header{first: 100, last: 100 + number() + 2, time: 1000}
		if random.IntN(4) == 0 {
			h.attributes = logAppendTime
		}
		var want batch.Record
		items := make([]batch.Record, 1)
		n, end := readPlainRecords(data, 1, len(data), &h, h.first-1, items)
		if n == 0 {
			continue
		}
		got := items[0]
		plain++
		if wantEnd, ok := readRecord(data, 1, &h, &want); !ok || end != wantEnd || got != want {
			t.Fatalf("% x gives %+v up to %d; want %+v up to %d, %v", data, got, end, want, wantEnd, ok)
		}
	}
	if plain < 5000 {
		t.Errorf("only %d records took the plain path", plain)
	}
}
