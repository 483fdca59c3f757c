// Package archive knows the kinds of compressed file by their first bytes, and the libraries that read them.
package archive

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"
)

// Kind is a kind of compressed file.
type Kind struct {
	Name string
	// One of its signatures lies at an offset.
	at         int
	signatures []string
	Open       func(io.Reader) (io.Reader, error)
}

// GzipMagic begins a gzip file.
const GzipMagic = "\x1f\x8b"

// Gzip has no Open: it alone can be read as it grows, by members.
var Gzip = &Kind{Name: "gzip", signatures: []string{GzipMagic}}

var kinds = []*Kind{
	Gzip,
	{Name: "zstd", signatures: []string{"\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"}, Open: openZstd},
	{Name: "bzip2", at: 4, signatures: []string{"1AY&SY", "\x17rE8P\x90"}, Open: openBzip2},
	{Name: "xz", signatures: []string{"\xfd7zXZ\x00"}, Open: openXZ},
	{Name: "lz4", signatures: []string{"\x04\x22\x4d\x18"}, Open: openLZ4},
}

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

// openXZ looks for the footer itself, as the library takes a file that is cut off around a block's header for whole.
func openXZ(src io.Reader) (io.Reader, error) {
	src, err := checkXZWindow(src)
	if err != nil {
		return nil, err
	}
	const footerEnd = "YZ"
	var last string // without the zeros that may pad a stream
	text, err := xz.NewReader(readerFunc(func(p []byte) (int, error) {
		n, err := src.Read(p)
		content := bytes.TrimRight(p[:n], "\x00")
		last += string(content[max(0, len(content)-len(footerEnd)):])
		last = last[max(0, len(last)-len(footerEnd)):]
		return n, err
	}))
	return readerFunc(func(p []byte) (int, error) {
		n, err := text.Read(p)
		if errors.Is(err, io.EOF) && last != footerEnd {
			err = io.ErrUnexpectedEOF
		}
		return n, err
	}), err
}

// checkXZWindow reads the dictionary's size from the first block's header, as the library takes whatever is asked for.
// That header follows the stream's, and begins with its length in words. It ends with the size, zeros and a checksum.
func checkXZWindow(src io.Reader) (io.Reader, error) {
	const streamHeader, word = 12, 4
	buffered := bufio.NewReader(src)
	start, _ := buffered.Peek(streamHeader + 256*word) // the library meets the error again
	if len(start) <= streamHeader || len(start) < streamHeader+word*int(start[streamHeader]) {
		return buffered, nil
	}
	header := bytes.TrimRight(start[streamHeader:][:word*int(start[streamHeader])], "\x00")
	if len(header) == 0 {
		return buffered, nil
	}
	if size, err := lzma.DecodeDictCap(header[len(header)-1]); err == nil && size > maxWindow {
		return nil, fmt.Errorf("its dictionary of %d MiB is past the limit of %d", size>>20, maxWindow>>20)
	}
	return buffered, nil
}

func openLZ4(src io.Reader) (io.Reader, error) { return lz4.NewReader(src), nil }

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
