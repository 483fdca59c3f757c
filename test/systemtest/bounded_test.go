//go:build linux

package systemtest

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	clientv3 "go.etcd.io/etcd/client/v3"
)

var batches = flag.Int("batches", 800, "how many batches the stores' growth is measured over")

func TestTheStoresStayBounded(t *testing.T) {
	takeTurn(t)
	r := newRig(t, options{plain: true})
	input := r.files("input")
	r.must(input.add(*batches, 0))
	// Workers compact etcd after each 8 MiB of commits. With ballast, a short run too passes that many times.
	ballast := max(0, 64<<20 / *batches - 1000)
	j := r.job("job", input, "-batch-rows", "1", "-ballast", fmt.Sprint(ballast))
	j.replica("a")
	j.replica("b")
	j.active(2)

	measures := []string{"etcd's bytes", "etcd's keys", "objects", "objects' bytes"}
	// Each tenth of the run has samples, each of which has the measures.
	tenths := make([][][]int64, 10)
	first, began := j.awaitStatus("run", func(status) bool { return true }), time.Now()
	for s := first; s.Records < input.written(); {
		s = j.awaitStatus("go on", func(now status) bool { return now.Txid >= min(s.Txid+10, uint64(*batches)) })
		etcd, objects := lo.Must(r.etcd.Status(r.Context(), r.members[0].url)), r.objects("")
		keys := lo.Must(r.etcd.Get(r.Context(), "/", clientv3.WithPrefix(), clientv3.WithCountOnly())).Count
		tenth := min(9, 10*int(s.Txid) / *batches)
		tenths[tenth] = append(tenths[tenth], []int64{etcd.DbSize, keys, int64(len(objects)), lo.Sum(lo.Values(objects))})
	}
	last := j.catchUp()
	r.step("%d batches, %.0f a second", last.Txid, float64(last.Txid-first.Txid)/time.Since(began).Seconds())
	r.equal("a batch for each record", last.Txid >= uint64(*batches), true)

	for i, measure := range measures {
		of := func(samples [][]int64) []int64 { return lo.Map(samples, func(s []int64, _ int) int64 { return s[i] }) }
		t.Logf("%s, the most in each tenth: %d", measure, lo.Map(tenths, func(samples [][]int64, _ int) int64 { return lo.Max(of(samples)) }))
		// Means, as most of these rise and fall with the snapshots. Steady growth would make the second 1.9 times the first.
		early, late := lo.Mean(of(lo.Flatten(tenths[3:6]))), lo.Mean(of(lo.Flatten(tenths[7:])))
		if early == 0 || float64(late) > 1.4*float64(early) {
			t.Errorf("%s do not level off: %d in the middle of the run, and %d towards its end", measure, early, late)
		}
	}
	j.exact()
}
