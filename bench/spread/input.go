package main

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/gzip"
)

const line = `{"time":%d,"user":"%s","method":"GET","page":"/i/%d","status":%d,"bytes":%d}` + "\n"

// epoch is the time of the first row, in milliseconds.
const epoch = 1_767_225_600_000

// totals are a user's count and sum of bytes, over the rows with status 200.
type totals struct{ Count, Sum int64 }

// generate writes the files, and returns each user's totals, which it works out from its own numbers.
func generate(dir string, files, rows, keys int) (map[string]totals, error) {
	g := generator{random: rand.New(rand.NewPCG(uint64(rows), uint64(keys))), want: map[string]totals{}}
	for key := range keys {
		g.users = append(g.users, fmt.Sprintf("user-%07d", key))
	}
	for i := range files {
		path := filepath.Join(dir, fmt.Sprintf("events-%03d.jsonl.gz", i))
		if err := g.write(path, i*rows/files, (i+1)*rows/files); err != nil {
			return nil, err
		}
	}
	return g.want, nil
}

type generator struct {
	random *rand.Rand
	users  []string
	want   map[string]totals
}

func (g *generator) write(path string, from, to int) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	packed := gzip.NewWriter(f)
	out := bufio.NewWriterSize(packed, 1<<20) // Flush reports any error
	for row := from; row < to; row++ {
		user := g.users[g.random.IntN(len(g.users))]
		bytes := 1 + g.random.Int64N(100_000)
		status := 200
		if g.random.IntN(10) == 0 {
			status = 404
		} else {
			before := g.want[user]
			g.want[user] = totals{before.Count + 1, before.Sum + bytes}
		}
		fmt.Fprintf(out, line, epoch+row, user, bytes%10_000, status, bytes)
	}
	return errors.Join(out.Flush(), packed.Close(), f.Sync(), f.Close())
}
