package main

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"io"
	"os"
	"os/exec"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/galestream/gale/batch/format"
)

// packer copies bytes to a writer in another form.
type packer func(to io.Writer, from io.Reader) error

// byLibrary packs with a writer that wraps another.
func byLibrary(wrap func(io.Writer) (io.WriteCloser, error)) packer {
	return func(to io.Writer, from io.Reader) error {
		w, err := wrap(to)
		if err != nil {
			return err
		}
		_, err = io.Copy(w, from)
		return errors.Join(err, w.Close())
	}
}

type unpacker func(packed io.Reader) (io.Reader, error)

// fromPacked counts a packed copy of the input's file.
func fromPacked(name string, pack packer, unpack unpacker) operation {
	packed := func(in *input) content {
		return func(w io.Writer) error {
			f, err := os.Open(in.path)
			if err != nil {
				return err
			}
			return errors.Join(pack(w, f), f.Close())
		}
	}
	return fromFile(name, format.JSON[event](), packed).beside(plainLoop{
		does: "Unpacks the file with the library",
		prepare: func(j *job) (func() error, error) {
			return func() error { return unpackFile(j.in.copyPath(name), unpack) }, nil
		},
	})
}

// fromProgram is fromPacked for a format that Go's libraries write slowly or not at all.
func fromProgram(program, level string, unpack unpacker) operation {
	pack := func(to io.Writer, from io.Reader) error {
		cmd := exec.Command(program, level, "-c")
		cmd.Stdin = from
		cmd.Stdout = to
		cmd.Stderr = os.Stderr
		return cmd.Run()
	}
	o := fromPacked("From "+program, pack, unpack)
	o.needs = func(*servers) error {
		_, err := exec.LookPath(program)
		return err
	}
	return o
}

func unpackFile(path string, unpack unpacker) (err error) {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	r, err := unpack(bufio.NewReaderSize(f, 1<<16))
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, r)
	return err
}

var utf16 = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)

var compressions = []operation{
	fromPacked("From gzip",
		byLibrary(func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil }),
		func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }),
	fromPacked("From zstd",
		byLibrary(func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) }),
		func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) }),
	fromPacked("From lz4",
		byLibrary(func(w io.Writer) (io.WriteCloser, error) { return lz4.NewWriter(w), nil }),
		func(r io.Reader) (io.Reader, error) { return lz4.NewReader(r), nil }),
	fromPacked("From UTF-16",
		byLibrary(func(w io.Writer) (io.WriteCloser, error) { return transform.NewWriter(w, utf16.NewEncoder()), nil }),
		func(r io.Reader) (io.Reader, error) { return utf16.NewDecoder().Reader(r), nil }),
	fromProgram("bzip2", "-1", func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }),
	fromProgram("xz", "-1", func(r io.Reader) (io.Reader, error) { return xz.NewReader(r) }),
}
