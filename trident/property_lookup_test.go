package trident_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

// ledger is the brute-force answer for a table with tombstones and expiry, and for
// a second stream that is made distinct and looks keys up in it. Times are seconds.
type ledger struct {
	now, expire, remember int64
	accounts              map[string]account
	// written has each key's last row, and asked the row that Distinct last passed on.
	written, asked map[string]int64
	answers        []account
}

type account struct {
	Key              string
	Count, Sum, Last int64
}

// found is an account as a lookup gives it.
type found struct {
	Key              string
	Count, Sum, Last *int64
}

func (f found) account(int) account {
	return account{f.Key, lo.FromPtr(f.Count), lo.FromPtr(f.Sum), lo.FromPtr(f.Last)}
}

func (l *ledger) advance(seconds int64) {
	l.now += seconds
	maps.DeleteFunc(l.accounts, func(key string, _ account) bool { return l.written[key]+l.expire <= l.now })
}

func (l *ledger) write(key string, v int64) {
	a := l.accounts[key]
	l.accounts[key], l.written[key] = account{key, a.Count + 1, a.Sum + v, v}, l.now
}

func (l *ledger) lookUp(key string) account { return lo.ValueOr(l.accounts, key, account{Key: key}) }

func (l *ledger) ask(key string) {
	if at, seen := l.asked[key]; !seen || at+l.remember <= l.now {
		l.asked[key], l.answers = l.now, append(l.answers, l.lookUp(key))
	}
}

func (l *ledger) best(n int) []string {
	cells := lo.MapToSlice(l.accounts, func(key string, a account) cell { return cell{Key: key, Sum: a.Sum} })
	return lo.Map(modelTop(cells, n, func(c cell) int64 { return c.Sum }), func(c cell, _ int) string { return c.Key })
}

func TestRandomLookupsAgreeWithBruteForce(t *testing.T) {
	eachSeed(t, 2, func(t *testing.T, seed uint64) {
		type record struct {
			Key string
			V   int64
		}
		rng, h := rand.New(rand.NewPCG(seed, 3)), tridenttest.New(t)
		keys, partitions, n := 1+rng.IntN(40), 1+rng.IntN(3), 1+rng.IntN(5)
		l := &ledger{expire: 1 + rng.Int64N(20), remember: 1 + rng.Int64N(10), accounts: map[string]account{}, written: map[string]int64{}, asked: map[string]int64{}}
		writes, asks := memlog.New("writes", partitions), memlog.New("asks", 1)

		topology := trident.New("test")
		table := topology.Stream("writes", writes.Follow(), format.JSON[record]()).Tombstones("key").
			GroupBy("key").PersistentAggregate("accounts", ops.Count(), ops.Sum("v"), ops.Last("v")).Expire(seconds(l.expire))
		top := table.TopN("top", n, "sum")
		answers := capture[found](topology.Stream("asks", asks.Follow(), format.Text("key")).
			GroupBy("key").Distinct("seen", seconds(l.remember)).StateQuery(table, "key"), "answers")
		topology.DRPC("find").Each(ops.Split("args", "key")).StateQuery(table, "key").Return()
		failAtRandom(t, seed, 100)

		anyKeys := func() []string {
			return lo.Times(rng.IntN(30), func(int) string { return fmt.Sprint("k", rng.IntN(keys)) })
		}
		write := func(key string, _ int) memlog.Record {
			r := memlog.Record{Partition: int(key[len(key)-1]) % partitions, Key: []byte(key)}
			v := rng.Int64N(41) - 20
			if rng.IntN(5) > 0 {
				r.Value = fmt.Appendf(nil, `{"key":%q,"v":%d}`, key, v)
				l.write(key, v)
			} else {
				delete(l.accounts, key)
			}
			return r
		}
		for step := range 30 {
			// After a crash, the time and the input that have passed meet in one batch.
			restart := step == 0 || rng.IntN(8) == 0
			if restart && step > 0 {
				h.Job().Abort()
				h.Stop()
			}
			passed := rng.Int64N(8)
			if rng.IntN(2) == 0 {
				l.advance(passed)
				h.Advance(time.Duration(passed) * time.Second)
			}
			// One stream at a time, since a lookup in a changing table depends on the batches.
			some := anyKeys()
			if rng.IntN(3) > 0 {
				writes.Add(lo.Map(some, write)...)
			} else {
				lo.ForEach(some, func(key string, _ int) { l.ask(key) })
				asks.Append(0, some...)
			}
			if restart {
				h.Config.Parallelism, h.Config.BatchRows, h.Config.Memory = 1+rng.IntN(4), 5+rng.IntN(40), []int64{0, 1}[rng.IntN(2)]
				h.Start(topology)
			}
			syncJob(t, h.Job())

			equal(t, shown(tridenttest.Rows[account](h, table)), shown(lo.Values(l.accounts)))
			equal(t, lo.Map(tridenttest.Rows[account](h, top), func(a account, _ int) string { return a.Key }), l.best(n))
			equal(t, fmt.Sprint(lo.Map(answers.Rows(), found.account)), fmt.Sprint(l.answers))
			some = anyKeys()
			equal(t, lo.Map(tridenttest.Call[found](h, "find", strings.Join(some, " ")), found.account),
				lo.Map(some, func(key string, _ int) account { return l.lookUp(key) }))
		}
		t.Logf("%d records in %d batches", h.Job().Stats().Records, h.Job().Stats().Txid)
	})
}
