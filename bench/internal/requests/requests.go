// Package requests makes a log of web requests, and checks the count and sum for each user.
package requests

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
)

// Total is one user's.
type Total struct{ Count, Sum int64 }

// Generate writes lines of about 100 bytes with uniform keys, and returns the
// right answer, which it counts without parsing anything.
func Generate(path string, rows, keys int) (map[string]Total, error) {
	f, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	out, rng := bufio.NewWriterSize(f, 1<<20), rand.New(rand.NewPCG(uint64(rows), uint64(keys)))
	want := map[string]Total{}
	for i := range rows {
		user, bytes := fmt.Sprintf("user-%07d", rng.IntN(keys)), rng.Int64N(100_000)
		want[user] = Total{want[user].Count + 1, want[user].Sum + bytes}
		// Flush reports any error.
		_, _ = fmt.Fprintf(out, `{"time":%d,"user":%q,"method":%q,"path":"/i/%d","status":%d,"bytes":%d}`+"\n",
			1_767_225_600_000+int64(i), user, []string{"GET", "PUT", "POST"}[rng.IntN(3)], rng.IntN(10_000), 200+rng.IntN(5), bytes)
	}
	// The sync keeps the input's write-back out of the first run's time.
	return want, errors.Join(out.Flush(), f.Sync(), f.Close())
}

// Check compares a program's output with the right answer.
func Check(path string, want map[string]Total) (err error) {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	seen := make(map[string]bool, len(want))
	for decoder := json.NewDecoder(f); ; {
		var row struct {
			User string
			Total
		}
		if err := decoder.Decode(&row); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if seen[row.User] || row.Total != want[row.User] {
			return fmt.Errorf("%s has %+v; want %+v, once", row.User, row.Total, want[row.User])
		}
		seen[row.User] = true
	}
	if len(seen) != len(want) {
		return fmt.Errorf("%d keys; want %d", len(seen), len(want))
	}
	return nil
}
