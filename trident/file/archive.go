package file

import (
	"bytes"
	"compress/bzip2"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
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

// maxZstdWindow is the most that the zstd command unpacks without being told to.
const maxZstdWindow = 128 << 20

// openZstd returns a decoder that has no goroutines, and so needs no Close.
func openZstd(src io.Reader) (io.Reader, error) {
	return zstd.NewReader(src, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
}

func openBzip2(src io.Reader) (io.Reader, error) { return bzip2.NewReader(src), nil }

// openXZ looks for the footer itself, as the library takes a file that is cut off around a block's header for whole.
func openXZ(src io.Reader) (io.Reader, error) {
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

func openLZ4(src io.Reader) (io.Reader, error) { return lz4.NewReader(src), nil }

// converter runs a library's decoder, and tells its complaints from the errors of its input.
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
