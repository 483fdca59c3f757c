package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"
)

// epoch is the time of the first row, in milliseconds. It is on the hour.
const epoch = 1_767_225_600_000

type event struct {
	Time time.Time
	User string
}

// input is a file of lines of about 100 bytes, one every step of event time, with uniform keys.
type input struct {
	path string
	step time.Duration
	keys int
	// users has each row's key.
	users []int32
}

func userName(user int32) string { return fmt.Sprintf("user-%07d", user) }

func generate(path string, rows, keys int, step time.Duration) (*input, error) {
	f, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	in := &input{path: path, step: step, keys: keys, users: make([]int32, rows)}
	out, rng := bufio.NewWriterSize(f, 1<<20), rand.New(rand.NewPCG(uint64(rows), uint64(keys)))
	for i := range in.users {
		in.users[i] = rng.Int32N(int32(keys))
		// Flush reports any error.
		_, _ = fmt.Fprintf(out, `{"time":%d,"user":%q,"method":"GET","path":"/i/%d","status":200,"bytes":%d}`+"\n",
			epoch+int64(i)*step.Milliseconds(), userName(in.users[i]), rng.IntN(10_000), rng.IntN(100_000))
	}
	return in, errors.Join(out.Flush(), f.Sync(), f.Close())
}

type result struct {
	Start time.Time `gale:"window_start"`
	User  string
	Count int
}

// top counts one window's rows from scratch.
func (in *input) top(start time.Time, size time.Duration, n int) []result {
	row := func(t time.Time) int { return min(max(int(t.Sub(time.UnixMilli(epoch))/in.step), 0), len(in.users)) }
	counts, users := make([]int, in.keys), []int32(nil)
	for _, user := range in.users[row(start):row(start.Add(size))] {
		counts[user]++
		if counts[user] == 1 {
			users = append(users, user)
		}
	}
	slices.SortFunc(users, func(a, b int32) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	var top []result
	for _, user := range users[:min(n, len(users))] {
		top = append(top, result{start, userName(user), counts[user]})
	}
	return top
}

// check compares about fifty of the windows, and always the first and the last, with a count from scratch.
func (in *input) check(got []result, size time.Duration, n int) error {
	starts := slices.CompactFunc(slices.Clone(got), func(a, b result) bool { return a.Start.Equal(b.Start) })
	if len(starts) == 0 {
		return errors.New("there are no results")
	}
	for i, first := range starts {
		if i%(len(starts)/50+1) > 0 && i < len(starts)-1 {
			continue
		}
		own := slices.DeleteFunc(slices.Clone(got), func(r result) bool { return !r.Start.Equal(first.Start) })
		if want := in.top(first.Start, size, n); !slices.Equal(own, want) {
			return fmt.Errorf("the window at %v has %v; want %v", first.Start, own, want)
		}
	}
	return nil
}
