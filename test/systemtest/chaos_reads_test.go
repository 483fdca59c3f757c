//go:build linux

package systemtest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	"github.com/zeebo/xxh3"
)

// A row is of the table users or pots.
type row struct {
	User                        string
	Pot, Count, Luck, Sum, Last int64
}

// A reading is a whole table, as of one batch.
type reading struct {
	txid uint64
	rows []row
}

// totals are the same in both tables at each txid.
type totals struct{ count, luck int64 }

// A sighting is what has been read of one txid.
type sighting struct {
	totals
	// digests are of each table's rows.
	digests map[string]uint64
	// last has each partition's last event, if the table users was read.
	last *[partitions]int64
}

// reads checks what workers answer over HTTP, and remembers it for the end.
type reads struct {
	feed *feed
	urls []string
	http *http.Client
	// newest is the largest event that a reading has had.
	newest atomic.Int64

	mu   sync.Mutex
	seen map[uint64]*sighting
	// history has each user's events, as the rows that they lead to. It covers the feed's first known.
	history map[string][]row
	known   int
	// These count readings: all, those of a txid that the same or only the other table was read at, and those given up.
	whole, repeated, paired, broken int
}

func newReads(f *feed, urls []string) *reads {
	return &reads{feed: f, urls: urls, http: &http.Client{Timeout: 3 * lease}, seen: map[uint64]*sighting{}, history: map[string][]row{}}
}

func (r *reads) String() string {
	return fmt.Sprintf("%d whole tables were read, at %d txids; %d repeated an earlier reading, %d met the other table's, and %d more were broken off",
		r.whole, len(r.seen), r.repeated, r.paired, r.broken)
}

// keepReading returns the first wrong answer. To get none is no fault.
func (r *reads) keepReading(ctx context.Context, table string) error {
	for ticks := time.Tick(200 * time.Millisecond); ctx.Err() == nil; <-ticks {
		if _, err := r.read(ctx, table); err != nil {
			return fmt.Errorf("table %s: %w", table, err)
		}
	}
	return nil
}

// read takes each page from any worker, and checks the whole. It returns nil if the cursor was lost or the workers are away.
func (r *reads) read(ctx context.Context, table string) (*reading, error) {
	var got reading
	for cursor := ""; ; {
		var page struct {
			Txid   uint64
			Rows   []row
			Cursor string
		}
		if answered, err := r.get(ctx, "/api/tables/"+table+"?limit=150&cursor="+cursor, &page); !answered {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.broken += min(1, len(cursor))
			return nil, err
		}
		if cursor != "" && page.Txid != got.txid {
			return nil, fmt.Errorf("a page of txid %d follows one of %d", page.Txid, got.txid)
		}
		got.txid, got.rows, cursor = page.Txid, append(got.rows, page.Rows...), page.Cursor
		if cursor == "" {
			break
		}
	}
	if err := r.check(table, got); err != nil {
		return nil, fmt.Errorf("at txid %d: %w", got.txid, err)
	}
	return &got, nil
}

func (r *reads) get(ctx context.Context, path string, into any) (answered bool, _ error) {
	for _, i := range rand.Perm(len(r.urls)) {
		answer, err := r.http.Do(lo.Must(http.NewRequestWithContext(ctx, http.MethodGet, r.urls[i]+path, nil)))
		if err != nil {
			continue
		}
		body, err := io.ReadAll(answer.Body)
		answer.Body.Close()
		switch {
		case err != nil || answer.StatusCode == http.StatusServiceUnavailable || answer.StatusCode == http.StatusGone:
		case answer.StatusCode != http.StatusOK:
			return false, fmt.Errorf("%s: %s: %s", r.urls[i], answer.Status, body)
		default:
			err := json.Unmarshal(body, into)
			return err == nil, err
		}
	}
	return false, nil
}

func (r *reads) check(table string, got reading) error {
	slices.SortFunc(got.rows, func(a, b row) int { return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Pot, b.Pot)) })
	sum := totals{lo.SumBy(got.rows, func(r row) int64 { return r.Count }), lo.SumBy(got.rows, func(r row) int64 { return r.Luck })}
	digest := xxh3.HashString(fmt.Sprint(got.rows))

	r.mu.Lock()
	defer r.mu.Unlock()
	r.whole++
	s := r.seen[got.txid]
	switch {
	case s == nil:
		s = &sighting{totals: sum, digests: map[string]uint64{}}
		r.seen[got.txid] = s
	case s.totals != sum:
		return fmt.Errorf("its totals are %+v, and those of an earlier reading were %+v", sum, s.totals)
	case !lo.HasKey(s.digests, table):
		r.paired++
	case s.digests[table] != digest:
		return errors.New("its rows are not those of an earlier reading")
	default:
		r.repeated++
	}
	s.digests[table] = digest
	if table != "users" {
		return nil
	}
	s.last = new([partitions]int64)
	for _, row := range got.rows {
		s.last[partitionOf(row.User)] = max(s.last[partitionOf(row.User)], row.Last)
	}
	r.newest.Store(max(r.newest.Load(), slices.Max(s.last[:])))
	return r.checkUsers(got.rows, s.last)
}

// checkUsers wants just what the events up to each partition's last add up to. Users of
// one partition lie in all shards, so a shard, worker or page of another batch would not fit.
func (r *reads) checkUsers(rows []row, last *[partitions]int64) error {
	for _, e := range r.feed.from(r.known) {
		before := lo.LastOrEmpty(r.history[e.User])
		r.history[e.User] = append(r.history[e.User], row{User: e.User, Count: before.Count + 1, Sum: before.Sum + e.Bytes, Last: e.N})
		r.known++
	}
	want := map[string]row{}
	for user, history := range r.history {
		if n, _ := slices.BinarySearchFunc(history, last[partitionOf(user)]+1, func(r row, n int64) int { return cmp.Compare(r.Last, n) }); n > 0 {
			want[user] = history[n-1]
		}
	}
	got := lo.SliceToMap(rows, func(r row) (string, row) { r.Luck = 0; return r.User, r })
	return cmp.Or(lo.Validate(len(got) == len(rows), "%d rows have %d keys", len(rows), len(got)), differs(got, want))
}

func partitionOf(user string) int { return lo.Must(strconv.Atoi(user[1:])) % partitions }
