package replica

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"testing/iotest"

	"github.com/samber/lo"
	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/internal/storedformat"
	"github.com/galestream/gale/state"
)

func FuzzEntry(f *testing.F) {
	const record = `"record":{"version":1,"batch":{"txid":2},"deltas":[{"name":"table t","size":5},{"size":-1}]}`
	for _, rest := range []string{`"objects":[[0],[]],"trimmed":{"j":1}`, `"parts":[3,4],"epoch":2`, `"objects":[[1]]`, `"objects":[[2]]`, `"uploads":[{"size":9,"checksum":1},{}]`, `"uploads":[{"size":-1}]`} {
		f.Add([]byte("{" + record + "," + rest + "}"))
	}
	f.Add([]byte("gale entry 2\n"))
	f.Add(compressor().EncodeAll([]byte("{"+record+"}"), []byte("gale entry 1\n")))
	f.Fuzz(func(t *testing.T, data []byte) {
		// The second has a checksum that fits.
		for _, stored := range [][]byte{nil, data, compressor().EncodeAll(data, fmt.Appendf(nil, entryHeader, storedformat.Version))} {
			e, err := decodeEntry(provider.Entry{Number: 7, Data: stored})
			if errors.Is(err, state.ErrLost) || errors.Is(err, state.ErrFormat) {
				continue
			} else if err != nil || e.txid() == 0 {
				t.Fatalf("got txid %d, %v", e.txid(), err)
			}
			for _, u := range e.Uploads {
				if u.Size < 0 {
					t.Fatalf("an object has %d bytes", u.Size)
				}
			}
			encoded := lo.Must(e.encode())
			if again := lo.Must(lo.Must(decodeEntry(encoded)).encode()); !bytes.Equal(again.Data, encoded.Data) {
				t.Fatal("the entry changes each time that it is written")
			}
		}
	})
}

func FuzzObjectNames(f *testing.F) {
	f.Add(uint64(9), uint64(10), uint64(1<<64-1), "deltas/-1")
	f.Fuzz(func(t *testing.T, txid, other, epoch uint64, name string) {
		id := state.BatchID{Txid: txid, Attempt: state.Attempt{Epoch: epoch}}
		for prefix, name := range map[string]string{deltasPrefix: deltasName(id, 1), snapshotsPrefix: partName(txid, epoch, 1)} {
			if got, ours := txidOf(name, prefix); got != txid || !ours {
				t.Fatalf("%s has txid %d, %v", name, got, ours)
			}
		}
		if txid < other && partName(txid, epoch, 1) >= partName(other, 0, 0) {
			t.Fatal("names do not sort by txid")
		}
		if _, ours := txidOf(deltasPrefix+"x"+name, deltasPrefix); ours {
			t.Fatal("another's object would be deleted")
		}
	})
}

func FuzzPiece(f *testing.F) {
	values := batch.NewBuilder(batch.Bytes)
	values.AppendString("value")
	column := values.Finish()
	for kind := range journalBackward + 1 {
		for _, p := range []piece{{values: column}, {number: 3, keys: column, values: column}, {number: 4, data: []byte("entry")}} {
			f.Add(uint8(kind), lo.Must(p.encode()))
		}
		f.Add(uint8(kind), lo.Must(batch.AppendFrame(make([]byte, 8), batch.New(nil, nil, 1))))
	}
	f.Fuzz(func(t *testing.T, kind uint8, message []byte) {
		r := reading{Kind: readKind(kind) % (journalBackward + 1)}
		p, err := r.decode(message)
		if err != nil {
			return
		}
		if r.Kind < journal && (p.values == nil || (p.keys == nil) != (r.Kind == getAll)) {
			t.Fatalf("a reading of kind %d gets %+v", r.Kind, p)
		}
		encoded := lo.Must(p.encode())
		if !bytes.Equal(lo.Must(lo.Must(r.decode(encoded)).encode()), encoded) {
			t.Fatal("the piece changes each time that it is sent")
		}
	})
}

func FuzzObject(f *testing.F) {
	f.Add([]byte("\x07table t\x03abc\x09journal j\x01d"))
	f.Add([]byte("\x07table t\xff\xff\xff\xff\xff\xff\xff\xff\x7fabc"))
	f.Fuzz(func(t *testing.T, object []byte) {
		read := func(u upload, data []byte) (size int, _ error) {
			err := u.read("name", iotest.HalfReader(bytes.NewReader(data)), func(log string, block []byte) error {
				size += len(log) + len(block)
				return nil
			})
			return size, err
		}
		// The checksums fit, so as to reach what lies behind them.
		whole := upload{Size: int64(len(object)), Checksum: xxh3.Hash(object)}
		if size, err := read(whole, object); size > len(object) || err != nil && !errors.Is(err, state.ErrLost) {
			t.Fatalf("got %d bytes of blocks, and %v", size, err)
		}
		old := upload{formatOne: []formatOneDelta{{Size: whole.Size, Checksum: whole.Checksum}}}
		if size, err := read(old, object); size != len(object) || err != nil {
			t.Fatalf("in format 1, got %d bytes of blocks, and %v", size, err)
		}
		if len(object) == 0 {
			return
		}
		altered := append([]byte{object[0] ^ 1}, object[1:]...)
		for _, u := range []upload{whole, old} {
			for _, damaged := range [][]byte{altered, object[:len(object)-1]} {
				if _, err := read(u, damaged); !errors.Is(err, state.ErrLost) {
					t.Fatalf("a damaged object gives %v", err)
				}
			}
		}
	})
}
