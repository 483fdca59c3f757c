// Package archive knows the kinds of compressed file by their first bytes, and the libraries that read them.
package archive

import (
	"bytes"
	"compress/bzip2"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/samber/lo"
)

// Kind is a kind of compressed file.
type Kind struct {
	Name string
	// Suffix is what its compressor adds to a name.
	Suffix string
	// Light is set if its decoder takes a few MiB at most, so that several can run at once.
	Light bool
	// One of its signatures lies at an offset.
	at         int
	signatures []string
	Open       func(io.Reader) (io.Reader, error)
}

// GzipMagic begins a gzip file.
const GzipMagic = "\x1f\x8b"

// Gzip has no Open: it alone can be read as it grows, by members.
var Gzip = &Kind{Name: "gzip", Suffix: ".gz", Light: true, signatures: []string{GzipMagic}}

var kinds = []*Kind{
	Gzip,
	{Name: "zstd", Suffix: ".zst", signatures: []string{"\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"}, Open: openZstd},
	{Name: "bzip2", Suffix: ".bz2", Light: true, at: 4, signatures: []string{"1AY&SY", "\x17rE8P\x90"}, Open: openBzip2},
	{Name: "xz", Suffix: ".xz", signatures: []string{"\xfd7zXZ\x00"}, Open: openXZ},
	{Name: "lz4", Suffix: ".lz4", Light: true, signatures: []string{"\x04\x22\x4d\x18"}, Open: openLZ4},
}

// Names and Suffixes have those of every kind.
var (
	Names    = lo.Map(kinds, func(k *Kind, _ int) string { return k.Name })
	Suffixes = lo.Map(kinds, func(k *Kind, _ int) string { return k.Suffix })
)

// Of returns nil for a file that is not compressed.
func Of(start []byte) *Kind {
	for _, a := range kinds {
		rest := start[min(a.at, len(start)):]
		if slices.ContainsFunc(a.signatures, func(s string) bool { return bytes.HasPrefix(rest, []byte(s)) }) {
			return a
		}
	}
	return nil
}

// maxWindow bounds a decoder's memory. It is the most that the zstd command unpacks without being told to, and twice what xz -9 asks for.
const maxWindow = 128 << 20

// openZstd returns a decoder that has no goroutines, and so needs no Close.
func openZstd(src io.Reader) (io.Reader, error) {
	return zstd.NewReader(src, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
}

func openBzip2(src io.Reader) (io.Reader, error) { return bzip2.NewReader(src), nil }

func openLZ4(src io.Reader) (io.Reader, error) { return lz4.NewReader(src), nil }
