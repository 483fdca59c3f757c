package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/samber/lo"
)

func TestFramesRoundTrip(t *testing.T) {
	r := seeded()
	batches := lo.Times(300, func(int) *Batch { return randomBatch(r) })
	var stream []byte
	for _, b := range batches {
		stream = lo.Must(AppendFrame(stream, b))
	}
	for _, want := range batches {
		got, rest, err := ReadFrame(stream)
		if err != nil {
			t.Fatalf("%d rows of %v: %v", want.Len(), want.Schema(), err)
		}
		clear(stream[:len(stream)-len(rest)])
		checkBatch(t, got, want)
		stream = rest
	}
	if len(stream) > 0 {
		t.Errorf("%d bytes are left", len(stream))
	}
}

func TestEveryFlipAndCutOfAFrameIsCorrupt(t *testing.T) {
	frame := lo.Must(AppendFrame(nil, written(t, sampleOrder)))
	twice := bytes.Repeat(frame, 2)
	for i := range frame {
		if _, _, err := ReadFrame(frame[:i]); !errors.Is(err, ErrCorrupt) {
			t.Fatalf("cut at %d: got %v", i, err)
		}
		for bit := range 8 {
			twice[i] ^= 1 << bit
			if _, _, err := ReadFrame(twice); !errors.Is(err, ErrCorrupt) {
				t.Fatalf("bit %d of byte %d: got %v", bit, i, err)
			}
			twice[i] ^= 1 << bit
		}
	}
}

func TestWellSealedFramesThatCannotBeRead(t *testing.T) {
	newer := []byte("GALB\x02\x00\x00\x00\x03\x00\x00\x00new")
	_, _, err := ReadFrame(binary.LittleEndian.AppendUint32(newer, crc32.Checksum(newer, crc32.MakeTable(crc32.Castagnoli))))
	checkError(t, err, "version 2", "upgrade")
	if errors.Is(err, ErrCorrupt) {
		t.Error("a newer frame was taken for damage")
	}
	if _, _, err = ReadFrame(sealed(nil)); !errors.Is(err, ErrCorrupt) {
		t.Errorf("an empty body: got %v", err)
	}
}

// sealed gives any body the envelope of a sound frame.
func sealed(body []byte) []byte {
	frame := binary.LittleEndian.AppendUint32([]byte(frameMagic), frameVersion)
	frame = append(binary.LittleEndian.AppendUint32(frame, uint32(len(body))), body...)
	return binary.LittleEndian.AppendUint32(frame, crc32.Checksum(frame, castagnoli))
}

// sampleBodies has every type, with and without nulls, and a batch with no rows and one with no columns.
func sampleBodies() [][]byte {
	r := seeded()
	batches := []*Batch{New(nil, nil, 3), single(String), single(String, "a", nil, "bc"), single(Bool, true, nil, false)}
	batches = append(batches, New(everyType, lo.Map(everyType, func(f Field, _ int) *Column { return columnOf(f.Type, randomValue(r, f.Type), nil) }), 2))
	return lo.Map(batches, func(b *Batch, _ int) []byte {
		frame := lo.Must(AppendFrame(nil, b))
		return frame[headerSize : len(frame)-checksumSize]
	})
}

// checkBody wants a refusal, or a batch that keeps the invariants of its columns, takes no
// more memory than its frame, and is written and read again unchanged, also by Arrow's reader.
func checkBody(t *testing.T, body []byte) (taken bool) {
	b, _, err := ReadFrame(sealed(body))
	if err != nil {
		if !errors.Is(err, ErrCorrupt) {
			t.Fatalf("%x: got %v, want ErrCorrupt", body, err)
		}
		return false
	}
	if size := lo.SumBy(b.Columns(), (*Column).Size); size > len(body) {
		t.Fatalf("%x became columns of %d bytes", body, size)
	}
	frame := lo.Must(AppendFrame(nil, New(b.Schema(), b.Columns(), b.Len())))
	again, _, err := ReadFrame(frame)
	if err != nil {
		t.Fatalf("%x: written again, it gives %v", body, err)
	}
	checkBatch(t, again, b)
	record := lo.Must(lo.Must(ipc.NewReader(bytes.NewReader(frame[headerSize:]))).Read())
	for i, values := range record.Columns() {
		checkColumn(t, lo.Must(copyArray(values)), valuesOf(t, again.Column(i)))
	}
	return true
}

func TestDamagePastTheChecksum(t *testing.T) {
	for _, body := range sampleBodies() {
		if !checkBody(t, body) {
			t.Fatalf("the sound body %x was refused", body)
		}
		for i := range body {
			if checkBody(t, body[:i]) {
				t.Fatalf("the first %d bytes of %x were taken", i, body)
			}
			for _, flip := range []byte{1, 0x40, 0xff} {
				body[i] ^= flip
				checkBody(t, body)
				body[i] ^= flip
			}
		}
	}
}

func FuzzReadFrame(f *testing.F) {
	for _, body := range sampleBodies() {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body []byte) { checkBody(t, body) })
}
