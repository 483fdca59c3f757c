package shim

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/internal/backoff"
)

// A log is two files. When the new one is full, it replaces the old.
const (
	newLog = "worker.log"
	oldLog = "worker.log.1"

	// notePrefix begins the line that a shim adds at the end of a run.
	notePrefix = "--- worker "

	followPeriod = 100 * time.Millisecond
)

// logWriter never fails: a worker must outlive a full disk or a deleted log.
type logWriter struct {
	folder      string
	limit, size int64
	file        *os.File
	midLine     bool
}

func (w *logWriter) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, int(w.limit)) {
		w.makeRoom(int64(len(chunk)))
		if w.file != nil {
			n, _ := w.file.Write(chunk) // what does not fit is dropped
			w.size += int64(n)
		}
		w.midLine = chunk[len(chunk)-1] != '\n'
	}
	return len(p), nil
}

func (w *logWriter) makeRoom(n int64) {
	path := filepath.Join(w.folder, newLog)
	if w.file == nil {
		w.open(path)
	}
	if w.file != nil && w.size+n > w.limit {
		_ = w.file.Close() // writes are not buffered
		w.file = nil
		if err := os.Rename(path, filepath.Join(w.folder, oldLog)); err == nil || errors.Is(err, fs.ErrNotExist) {
			w.open(path)
		}
	}
}

func (w *logWriter) open(path string) {
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		w.file = file
		w.size, _ = file.Seek(0, io.SeekEnd) // a regular file can seek
	}
}

func (w *logWriter) endLine() {
	if w.midLine {
		_, _ = w.Write([]byte{'\n'}) // it never fails
	}
}

// CopyLog writes folder's log to w: the last tail lines, all if that is zero, and none if
// it is less. With follow it goes on, across restarts of the worker, until ctx ends or the folder is removed.
func CopyLog(ctx context.Context, w io.Writer, folder string, tail int, follow bool) error {
	files := openLog(folder)
	defer func() { closeAll(files) }()
	if tail != 0 {
		if err := seekTail(files, tail); err != nil {
			return err
		}
	}
	for {
		// Files that have been replaced by now are complete, so this copy leaves nothing of them.
		now := openLog(folder)
		for _, file := range files {
			if _, err := io.Copy(w, file); err != nil {
				closeAll(now)
				return err
			}
		}
		var fresh bool
		files, fresh = advance(files, now)
		if _, err := os.Stat(folder); !follow || err != nil {
			return nil
		}
		if !fresh && !backoff.Sleep(ctx, followPeriod) {
			return ctx.Err()
		}
	}
}

// advance takes over both lists, and returns the files of now, each as far as it has been read.
func advance(read, now []*os.File) (files []*os.File, fresh bool) {
	for _, file := range now {
		i := slices.IndexFunc(read, func(other *os.File) bool { return sameFile(file, other) })
		if i < 0 {
			fresh = true
		} else {
			file, read[i] = read[i], file
		}
		files = append(files, file)
	}
	closeAll(read)
	return files, fresh
}

// openLog returns the files that there are, the older first.
func openLog(folder string) (files []*os.File) {
	// In this order, a rotation in between yields one file twice, and not a gap.
	for _, name := range []string{newLog, oldLog} {
		if file, err := os.Open(filepath.Join(folder, name)); err == nil {
			files = slices.Insert(files, 0, file)
		}
	}
	if len(files) == 2 && sameFile(files[0], files[1]) {
		closeAll(files[1:])
		return files[:1]
	}
	return files
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close() // they were only read
	}
}

// seekTail moves the files on so that, one after the other, they yield the last lines.
func seekTail(files []*os.File, lines int) error {
	buffer := make([]byte, 32<<10)
	last := true
	for _, file := range slices.Backward(files) {
		end, err := file.Seek(0, io.SeekEnd)
		if err != nil {
			return err
		}
		for end > 0 && lines > 0 {
			start := max(end-int64(len(buffer)), 0)
			block := buffer[:end-start]
			if _, err := file.ReadAt(block, start); err != nil {
				return err
			}
			if last {
				block = bytes.TrimSuffix(block, []byte{'\n'})
				last = false
			}
			for end = start; lines > 0; lines-- {
				i := bytes.LastIndexByte(block, '\n')
				if i < 0 {
					break
				}
				block = block[:i]
				if lines == 1 {
					end = start + int64(i) + 1
				}
			}
		}
		if _, err := file.Seek(end, io.SeekStart); err != nil {
			return err
		}
	}
	return nil
}

// LastWords returns the line of the newest run's output that best says why it ended:
// a panic's message, or else the last.
func LastWords(folder string) string {
	var tail strings.Builder
	if CopyLog(context.Background(), &tail, folder, 200, false) != nil {
		return ""
	}
	var words, ofEnded string
	panicked := false
	for line := range strings.Lines(tail.String()) {
		line = strings.TrimSpace(line)
		switch {
		case strings.HasPrefix(line, notePrefix):
			ofEnded = words
			words = ""
			panicked = false
		case line != "" && !panicked:
			words = line
			panicked = strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
		}
	}
	return strings.ToValidUTF8(ofEnded[:min(len(ofEnded), 500)], "")
}
