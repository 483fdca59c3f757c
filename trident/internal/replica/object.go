package replica

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/state"
)

// upload describes the object that has one worker's deltas for one batch. It is zero if the worker had none.
//
// The object is the deltas' blocks, each after the name of its log. A name or a block comes after its length, as a varint.
type upload struct {
	Size     int64  `json:"size,omitempty"`
	Checksum uint64 `json:"checksum,omitempty"`

	// formatOne is set in place of Checksum for an object of format 1, which is these deltas end to end.
	formatOne []formatOneDelta
}

// formatOneDelta is what one task wrote, as a commit record of format 1 lists it.
type formatOneDelta struct {
	Name     string `json:"name"`
	Size     int64  `json:"size"`
	Checksum uint64 `json:"checksum"`
}

// writeDeltas writes what a store has staged for an attempt, through buffer, and returns its checksum.
func writeDeltas(to io.Writer, buffer *bufio.Writer, store *state.Store, id state.BatchID) (checksum uint64, _ error) {
	hash := xxh3.New()
	buffer.Reset(io.MultiWriter(to, hash))
	var header []byte
	err := store.EachStaged(id, func(log string, block []byte) error {
		header = binary.AppendUvarint(header[:0], uint64(len(log)))
		header = append(header, log...)
		header = binary.AppendUvarint(header, uint64(len(block)))
		_, _ = buffer.Write(header) // the buffer keeps its first error
		_, err := buffer.Write(block)
		return err
	})
	if err == nil {
		err = buffer.Flush()
	}
	return hash.Sum64(), err
}

// addBlock is what [state.Store.Replay] takes blocks with.
type addBlock = func(log string, block []byte) error

// read passes the object's blocks to add, one at a time. They can be trusted only once it has returned nil.
func (u upload) read(name string, from io.Reader, add addBlock) error {
	if u.formatOne != nil {
		return u.readFormatOne(name, from, add)
	}
	hash := xxh3.New()
	rest := &io.LimitedReader{R: io.TeeReader(from, hash), N: u.Size}
	blockErr := eachBlock(bufio.NewReader(rest), add)
	if errors.Is(blockErr, errOutage) {
		return blockErr
	}
	// A block that was refused may have been damaged, and only the whole object can tell.
	if _, err := io.Copy(io.Discard, rest); err != nil {
		return err
	}
	switch {
	case rest.N > 0:
		return errCutShort(name)
	case hash.Sum64() != u.Checksum:
		return errAltered(name)
	case errors.Is(blockErr, errMalformed):
		return fmt.Errorf("%w: the object %s is malformed", state.ErrLost, name)
	}
	return blockErr
}

func errCutShort(name string) error {
	return fmt.Errorf("%w: the object %s is cut short", state.ErrLost, name)
}
func errAltered(name string) error {
	return fmt.Errorf("%w: the object %s fails its checksum", state.ErrLost, name)
}

var errMalformed = errors.New("malformed")

func eachBlock(r *bufio.Reader, add addBlock) error {
	var log, block bytes.Buffer
	for {
		if _, err := r.Peek(1); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := readSized(&log, r); err != nil {
			return err
		}
		if err := readSized(&block, r); err != nil {
			return err
		}
		if err := add(log.String(), block.Bytes()); err != nil {
			return err
		}
	}
}

// readSized reads a length and so many bytes.
func readSized(into *bytes.Buffer, r *bufio.Reader) error {
	size, err := binary.ReadUvarint(r)
	if err == nil {
		err = readInto(into, r, int64(min(size, maxObject)))
	}
	if err != nil && !errors.Is(err, errOutage) {
		return errMalformed
	}
	return err
}

// readInto has the buffer grow with what arrives, and not with a size that may be damaged.
func readInto(buffer *bytes.Buffer, from io.Reader, size int64) error {
	buffer.Reset()
	_, err := io.CopyN(buffer, from, size)
	return err
}

func (u upload) readFormatOne(name string, from io.Reader, add addBlock) error {
	var block bytes.Buffer
	for _, d := range u.formatOne {
		err := readInto(&block, from, d.Size)
		switch {
		case errors.Is(err, errOutage):
			return err
		case err != nil:
			return errCutShort(name)
		case xxh3.Hash(block.Bytes()) != d.Checksum:
			return errAltered(name)
		}
		if err := add(d.Name, block.Bytes()); err != nil {
			return err
		}
	}
	return nil
}
