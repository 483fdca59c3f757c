package kv

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
)

// logHeaderSize is the size of a Badger log that has no entries. It begins with
// the id of an encryption key, which is zero.
const logHeaderSize = 20

// checkLogs removes the logs that hold nothing, and checks the others. A crash while Badger
// creates or deletes one leaves it without its header, and Badger then refuses to open.
func checkLogs(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		if ext := filepath.Ext(file.Name()); ext != ".mem" && ext != ".vlog" {
			continue
		}
		if err := checkLogFile(filepath.Join(dir, file.Name())); err != nil {
			return blame(dir, file.Name(), err)
		}
	}
	return nil
}

func checkLogFile(path string) error {
	if info, err := os.Stat(path); err != nil {
		return err
	} else if info.Size() <= logHeaderSize {
		return os.Remove(path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(checkLog(bufio.NewReaderSize(file, 64<<10)), file.Close())
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checkLog reads as far as Badger will: to the first entry that fails its checksum, which a
// crash may have torn. Badger allocates what an entry's header asks for before it checks that.
// A crash leaves zeros, which never make a length larger.
func checkLog(r *bufio.Reader) error {
	header := make([]byte, logHeaderSize)
	if _, err := io.ReadFull(r, header); err != nil {
		return err
	} else if binary.BigEndian.Uint64(header) != 0 {
		return errors.New("its header is unreadable")
	}
	buffer := make([]byte, 32<<10)
	for sum := crc32.New(castagnoli); ; sum.Reset() {
		// An entry is two bytes of flags, the lengths of its key and value, an expiry, the key, the value and a checksum.
		start, _ := r.Peek(2 + 3*binary.MaxVarintLen64) // a short one is the file's end
		size := 2
		var numbers [3]uint64
		for i := range numbers {
			var n int
			if numbers[i], n = binary.Uvarint(start[min(size, len(start)):]); n < 0 || numbers[i] > memtableSize {
				return errors.New("the header of an entry is unreadable")
			}
			size += n
		}
		var stored uint32
		_, err := io.CopyBuffer(sum, io.LimitReader(r, int64(size)+int64(numbers[0]+numbers[1])), buffer)
		if err == nil {
			err = binary.Read(r, binary.BigEndian, &stored)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil || stored != sum.Sum32() {
			return err
		}
	}
}
