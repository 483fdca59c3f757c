package main

import (
	"bufio"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/galestream/gale/test/kafkatest"
)

const asProgram = "GALE_TEST_TOPN"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// launch runs the program, and returns the address that it prints and a way to kill it.
func launch(t *testing.T, args ...string) (url string, kill func()) {
	t.Helper()
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), asProgram+"=1"), t.Output()
	lines := bufio.NewScanner(lo.Must(cmd.StdoutPipe()))
	lo.Must0(cmd.Start())
	kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	t.Cleanup(kill)
	for lines.Scan() {
		if url, ok := strings.CutPrefix(lines.Text(), "The dashboard is at "); ok {
			return strings.TrimSuffix(url, "/"), kill
		}
	}
	t.Fatal("the program did not say where to look")
	return "", nil
}

// awaitViews returns the table of pages once it has counted at least so many views.
func awaitViews(t *testing.T, url string, least int) (views map[string]int, total int) {
	t.Helper()
	for deadline, tick := time.Now().Add(time.Minute), time.Tick(100*time.Millisecond); time.Now().Before(deadline); <-tick {
		views = map[string]int{}
		for cursor, more := "", true; more; more = cursor != "" {
			var page struct {
				Cursor string
				Rows   []struct {
					Page  string
					Views int
				}
			}
			response, err := http.Get(url + "/api/tables/pages?limit=1000&cursor=" + cursor)
			if err != nil {
				t.Fatal(err)
			}
			lo.Must0(json.NewDecoder(response.Body).Decode(&page))
			response.Body.Close()
			if response.StatusCode != http.StatusOK {
				t.Fatal(response.Status)
			}
			for _, row := range page.Rows {
				views[row.Page] = row.Views
			}
			cursor = page.Cursor
		}
		total = lo.Sum(lo.Values(views))
		if total >= least {
			return views, total
		}
	}
	t.Fatalf("the job counted %d views, not %d", total, least)
	return nil, 0
}

// tally counts the stream's first views without Gale.
func tally(total int) map[string]int {
	views := map[string]int{}
	for n := int64(0); total > 0; n++ {
		var v view
		if json.Unmarshal(appendView(nil, n, time.Now()), &v) == nil {
			views[v.Page]++
			total--
		}
	}
	return views
}

func TestCountsGoOnExactlyAfterAKill(t *testing.T) {
	dir, seen := t.TempDir(), 0
	for range 3 {
		url, kill := launch(t, "-state", dir, "-http", "127.0.0.1:0")
		if _, total := awaitViews(t, url, 0); total < seen {
			t.Fatalf("%d views had been shown before the kill, and only %d after it", seen, total)
		}
		views, total := awaitViews(t, url, seen+viewsPerSecond)
		kill()
		if diff := cmp.Diff(tally(total), views); diff != "" {
			t.Fatalf("these are not the counts of the first %d views:\n%s", total, diff)
		}
		seen = total
	}
}

func TestAPortInUseIsLeftAlone(t *testing.T) {
	taken := lo.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	url, _ := launch(t, "-state", t.TempDir(), "-http", taken.Addr().String())
	if strings.HasSuffix(url, taken.Addr().String()) {
		t.Fatalf("the program claims to be at %s", url)
	}
	awaitViews(t, url, 1)
}

func TestKafkaInPlaceOfTheGenerator(t *testing.T) {
	broker := kafkatest.New(t)
	topic := broker.Topic(1)
	broker.Produce(topic, lo.Times(100, func(n int) string { return string(appendView(nil, int64(n), time.Now())) })...)
	url, _ := launch(t, "-state", t.TempDir(), "-http", "127.0.0.1:0", "-kafka", strings.Join(broker.Addrs(), ","), "-topic", topic)
	if views, _ := awaitViews(t, url, 100); !cmp.Equal(views, tally(100)) {
		t.Error(cmp.Diff(tally(100), views))
	}
}
