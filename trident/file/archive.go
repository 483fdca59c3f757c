package file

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

// archive is a kind of compressed file.
type archive struct {
	name string
	// One of its signatures lies at an offset.
	at         int
	signatures []string
	open       func(io.Reader) (io.Reader, error)
}

// gzipArchive has no open: it alone can be read as it grows, by members.
var gzipArchive = &archive{name: "gzip", signatures: []string{gzipMagic}}

var archives = []*archive{
	gzipArchive,
	{name: "zstd", signatures: []string{"\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"}, open: openZstd},
	{name: "bzip2", at: 4, signatures: []string{"1AY&SY", "\x17rE8P\x90"}, open: openBzip2},
	{name: "xz", signatures: []string{"\xfd7zXZ\x00"}, open: openXZ},
	{name: "lz4", signatures: []string{"\x04\x22\x4d\x18"}, open: openLZ4},
}

// archiveOf returns nil for a file that is not compressed.
func archiveOf(start []byte) *archive {
	for _, a := range archives {
		rest := start[min(a.at, len(start)):]
		if slices.ContainsFunc(a.signatures, func(s string) bool { return hasPrefix(rest, s) }) {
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
	var last []byte // without the zeros that may pad a stream
	text, err := xz.NewReader(readerFunc(func(p []byte) (int, error) {
		n, err := src.Read(p)
		last = keepLast(last, bytes.TrimRight(p[:n], "\x00"), len(footerEnd))
		return n, err
	}))
	return readerFunc(func(p []byte) (int, error) {
		n, err := text.Read(p)
		if errors.Is(err, io.EOF) && string(last) != footerEnd {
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

// converter runs a decompressor or a format's reader of documents, and tells its complaints from the errors of its input.
type converter struct {
	src  io.Reader
	open func(io.Reader) (io.Reader, error)
	// refuse words a complaint.
	refuse func(error) error

	out io.Reader
	// srcErr is the input's last error.
	srcErr error
}

func (c *converter) Read(p []byte) (n int, err error) {
	if c.out == nil {
		out, err := c.open(readerFunc(c.feed))
		if err != nil {
			return 0, c.explain(err)
		}
		c.out = out
	}
	n, err = c.out.Read(p)
	return n, c.explain(err)
}

func (c *converter) feed(p []byte) (n int, _ error) {
	n, c.srcErr = c.src.Read(p)
	return n, c.srcErr
}

func (c *converter) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case c.srcErr != nil && !errors.Is(c.srcErr, io.EOF):
		return c.srcErr
	case err == io.EOF: //nolint:errorlint // one that is wrapped was unexpected
		return err
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return errCutOff
	default:
		return c.refuse(err)
	}
}
