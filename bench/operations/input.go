package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"time"

	"github.com/samber/lo"
)

// epoch is the time of the first row, in milliseconds. It is on the hour, and a row follows every millisecond.
const epoch = 1_767_225_600_000

type event struct {
	Time  time.Time `json:"time"`
	User  string    `json:"user"`
	Page  string    `json:"page"`
	Bytes int64     `json:"bytes"`
}

// input is a file of JSON lines of about 100 bytes, with uniform keys. The answers are worked out from its numbers.
type input struct {
	path string
	// users and bytes have an element for each row, and rowsOf one for each user that occurs.
	users, bytes []int
	rowsOf       [][]int
	// names has each user's key.
	names []string
	// name differs between inputs, and copies has the paths and topics that hold the same rows in other forms.
	name   string
	copies map[string]bool
}

// jsonLine is the format of the input's own file.
const jsonLine = `{"time":%d,"user":"user-%07d","method":"GET","page":"/i/%d","status":200,"bytes":%d}` + "\n"

func generate(path string, rows, keys int) (*input, error) {
	random := rand.New(rand.NewPCG(uint64(rows), uint64(keys)))
	in := &input{
		path:   path,
		names:  lo.Times(keys, func(user int) string { return fmt.Sprintf("user-%07d", user) }),
		name:   fmt.Sprint("keys-", keys),
		copies: map[string]bool{},
		users:  lo.Times(rows, func(int) int { return random.IntN(keys) }),
		bytes:  lo.Times(rows, func(int) int { return 1 + random.IntN(100_000) }),
	}
	in.rowsOf = lo.PartitionBy(lo.Range(rows), func(row int) int { return in.users[row] })
	return in, create(path, in.spelt("", jsonLine))
}

// event returns a row's values. Its method is always GET, and its status 200.
func (in *input) event(row int) event {
	return event{
		Time:  time.UnixMilli(int64(epoch + row)).UTC(),
		User:  in.names[in.users[row]],
		Page:  fmt.Sprint("/i/", in.bytes[row]%10_000),
		Bytes: int64(in.bytes[row]),
	}
}

// appendRow spells a row by a format, which takes its time, user, page and bytes.
func (in *input) appendRow(dst []byte, format string, row int) []byte {
	return fmt.Appendf(dst, format, epoch+row, in.users[row], in.bytes[row]%10_000, in.bytes[row])
}

// content writes a file's bytes.
type content func(w io.Writer) error

// spelt is a header, and then each row by a format.
func (in *input) spelt(header, format string) content {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, header)
		var line []byte
		for row := 0; row < len(in.users) && err == nil; row++ {
			line = in.appendRow(line[:0], format, row)
			_, err = w.Write(line)
		}
		return err
	}
}

// create writes and syncs a file.
func create(path string, write content) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(f, 1<<20)
	return errors.Join(write(out), out.Flush(), f.Sync(), f.Close())
}

// copyOnce makes a copy of the input, unless an earlier round has.
func (in *input) copyOnce(name string, write func() error) error {
	if in.copies[name] {
		return nil
	}
	err := write()
	in.copies[name] = err == nil
	return err
}

// An answer is one number that a job must come to.
type answer func(in *input) int

func allRows(in *input) int  { return len(in.users) }
func allKeys(in *input) int  { return len(in.rowsOf) }
func allBytes(in *input) int { return lo.Sum(in.bytes) }

// squares adds up the square of each user's count, which changes if rows go to the wrong keys.
func squares(in *input) int {
	return lo.SumBy(in.rowsOf, func(rows []int) int { return len(rows) * len(rows) })
}

func times(n int, a answer) answer { return func(in *input) int { return n * a(in) } }

// rowsWith counts the rows whose bytes pass a test.
func rowsWith(test func(bytes int) bool) answer {
	return func(in *input) int { return lo.CountBy(in.bytes, test) }
}

// eachUser adds up what a function makes of each user's bytes, in order.
func eachUser(f func(bytes []int) int) answer {
	return func(in *input) int {
		return lo.SumBy(in.rowsOf, func(rows []int) int {
			return f(lo.Map(rows, func(row, _ int) int { return in.bytes[row] }))
		})
	}
}

// sessions counts the runs of a user's rows that are less than a gap apart.
func sessions(gap time.Duration) answer {
	return func(in *input) int {
		n := 0
		for _, rows := range in.rowsOf {
			for i := range rows {
				if i == 0 || rows[i]-rows[i-1] >= int(gap.Milliseconds()) {
					n++
				}
			}
		}
		return n
	}
}

// eachWindow adds up what a function makes of the number of each user's rows in each tumbling window.
func eachWindow(size time.Duration, f func(rows int) int) answer {
	return func(in *input) int {
		return lo.SumBy(in.rowsOf, func(rows []int) int {
			return lo.SumBy(lo.Values(lo.CountValuesBy(rows, func(row int) int { return row / int(size.Milliseconds()) })), f)
		})
	}
}
