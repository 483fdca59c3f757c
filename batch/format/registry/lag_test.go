package registry

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
)

// node is a registry's node that learns of each id at some time. It needs no network, so it runs on a test's own clock.
type node struct {
	learns   sync.Map
	requests atomic.Int64
	down     atomic.Bool
}

func startNode(ids ...int32) (*node, *Client) {
	n := new(node)
	for _, id := range ids {
		n.learnIn(id, 0)
	}
	return n, lo.Must(New(Config{URL: "http://127.0.0.1", HTTPClient: &http.Client{Transport: n}}))
}

func (n *node) learnIn(id int32, lag time.Duration) { n.learns.Store(int(id), time.Now().Add(lag)) }

func (n *node) RoundTrip(r *http.Request) (*http.Response, error) {
	n.requests.Add(1)
	w := httptest.NewRecorder()
	id, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/schemas/ids/"))
	at, registered := n.learns.Load(id)
	switch {
	case n.down.Load():
		reply(503, `{"error_code":50001}`)(w, r)
	case registered && !time.Now().Before(at.(time.Time)):
		fmt.Fprint(w, `{"schema":"\"int\""}`)
	case strings.HasSuffix(r.URL.Path, "/versions"):
		fmt.Fprint(w, `[]`)
	default:
		reply(404, `{"error_code":40403}`)(w, r)
	}
	return w.Result(), nil
}

func lookUp(t *testing.T, client *Client, ids ...int32) (found int, took time.Duration) {
	t.Helper()
	began := time.Now()
	schemas, err := client.Lookup(t.Context(), ids)
	if err != nil {
		t.Error(err)
	}
	return len(schemas), time.Since(began)
}

func TestEveryTaskWaitsForAnIDThatANodeLearnsLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, client := startNode()
		for _, id := range []int32{100_001, 100_002, 100_003, 100_004, 100_005, 5_000_000, 7} {
			n.learnIn(id, 20*time.Second)
			var tasks sync.WaitGroup
			for task := range 4 {
				tasks.Go(func() {
					time.Sleep(time.Duration(task) * 300 * time.Millisecond)
					if found, took := lookUp(t, client, id); found != 1 || took > 21*time.Second {
						t.Errorf("id %d: found %d after %v", id, found, took)
					}
				})
			}
			tasks.Wait()
		}
	})
}

func TestGarbageCostsLittleTimeAndHidesNoNewID(t *testing.T) {
	for name, garbage := range map[string]func(i int32) int32{
		"ever new":     func(i int32) int32 { return 1_000_000 + 7919*i },
		"one, near":    func(int32) int32 { return 50 },
		"zero":         func(int32) int32 { return 0 },
		"the next one": func(int32) int32 { return 2 },
	} {
		synctest.Test(t, func(t *testing.T) {
			n, client := startNode(1)
			var waited time.Duration
			for i := range int32(360) {
				found, took := lookUp(t, client, 1, garbage(i))
				if found != 1 {
					t.Fatalf("%s: found %d schemas", name, found)
				}
				waited += took
				time.Sleep(10 * time.Second)
			}
			if waited > 4*time.Minute {
				t.Errorf("%s: an hour of garbage cost %v", name, waited)
			}
			n.learnIn(2, 0)
			n.learnIn(3, 10*time.Second)
			if found, _ := lookUp(t, client, 2, 3); found != 2 {
				t.Errorf("%s: found %d of two new schemas", name, found)
			}
		})
	}
}

func TestEverNewIDsNearTheNewestCannotStallAJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, client := startNode(1)
		began := time.Now()
		for id := range int32(100) {
			lookUp(t, client, 1, id)
		}
		if took := time.Since(began); took > 2*time.Minute {
			t.Errorf("it took %v", took)
		}
	})
}

func TestAFloodOfIDsIsSettledWithoutAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, client := startNode(9)
		found, took := lookUp(t, client, append([]int32{9}, lo.RangeFrom[int32](1e6, 100_000)...)...)
		if found != 1 || took > time.Minute || n.requests.Load() > 1000 {
			t.Errorf("found %d after %v and %d requests", found, took, n.requests.Load())
		}
		for _, ids := range lo.Chunk(lo.RangeFrom[int32](2e6, maxCached+100), floodAfter) {
			lookUp(t, client, ids...)
		}
		if len(client.denied) != maxCached {
			t.Errorf("%d ids are remembered, want %d", len(client.denied), maxCached)
		}
	})
}

func TestACachedHistoryOutlastsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, client := startNode(1, 2)
		schemas := lo.Must(client.Lookup(t.Context(), []int32{1, 2}))
		before := lo.Must(client.WithHistory(t.Context(), schemas[1]))
		n.down.Store(true)
		time.Sleep(recheckAfter)
		if after, err := client.WithHistory(t.Context(), schemas[1]); after != before || err != nil {
			t.Errorf("got %v, %v; want the cached history", after, err)
		}
		if _, err := client.WithHistory(t.Context(), schemas[2]); err == nil {
			t.Error("a history that could not be read passed for an empty one")
		}
	})
}
