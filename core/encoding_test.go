package core

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/samber/lo"
)

// pinnedTuple is task 1's second stream with -2, "hi", [true 300] and {k: nil}.
var pinnedTuple = lo.Must(hex.DecodeString(strings.ReplaceAll("01 01 0303 0f026869 1502020aac02 1601016b00", " ", "")))

func wireTopology() *Topology {
	b := NewBuilder("test")
	b.Spout("s", func() Spout { return nil }).Output("n").Stream("wide", "a", "b", "c", "d")
	return lo.Must(b.Build())
}

func TestWireFormatIsPinned(t *testing.T) {
	topology := wireTopology()
	tuple := Tuple{from: &origin{stream: topology.byID["s"].outputs[1], task: 1}}
	tuple.fill([]any{-2, "hi", []any{true, uint16(300)}, map[string]any{"k": nil}})
	if got := lo.Must(topology.appendTuple(nil, &tuple, nil)); !bytes.Equal(got, pinnedTuple) {
		t.Errorf("encoded as %x, want %x", got, pinnedTuple)
	}
	if got := lo.Must(topology.decodeTuple(pinnedTuple)).String(); got != "s:1/wide [-2 hi [true 300] map[k:<nil>]]" {
		t.Errorf("decoded as %s", got)
	}
	for n := range pinnedTuple {
		if _, err := topology.decodeTuple(pinnedTuple[:n]); err == nil {
			t.Errorf("the first %d bytes passed for a tuple", n)
		}
	}
}

func FuzzDecodeTuple(f *testing.F) {
	topology := wireTopology()
	f.Add(pinnedTuple)
	const listTag = 0x15
	f.Add(append([]byte{1, 0}, bytes.Repeat([]byte{listTag, 1}, 10_000)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		tuple, err := topology.decodeTuple(data)
		if err != nil {
			return
		}
		if once, err := topology.appendTuple(nil, &tuple, nil); err == nil {
			tuple = lo.Must(topology.decodeTuple(once))
			if twice := lo.Must(topology.appendTuple(nil, &tuple, nil)); !bytes.Equal(once, twice) {
				t.Errorf("%x became %x", once, twice)
			}
		}
	})
}
