//go:build linux

package soak

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/test/devtest"
)

// A job is the processes of the program in the folder job.
type job struct {
	*testing.T
	processes []process
	// folders has those in which it keeps state.
	folders []string
	// turn counts the requests, which go to each process in turn.
	turn int
}

type process struct {
	pid int
	// url is the job's, and usage that of the program's own account.
	url, usage string
}

func start(t *testing.T, in *input, memory int) *job {
	j, urls, program := &job{T: t}, t.TempDir(), devtest.Build(t, "test/soak/job")
	args := []string{"-broker", in.broker.Addr, "-topics", in.topics, "-urls", urls, "-batch-rows", fmt.Sprint(batchRows), "-memory", fmt.Sprint(memory)}
	var pids []int
	if *workers == 0 {
		j.folders = []string{t.TempDir()}
		alone := devtest.Spawn(t, nil, program, append(args, "-dir", j.folders[0])...)
		alone.AwaitOutput("serving HTTP")
		pids = []int{alone.PID}
	} else {
		c := devtest.Start(t)
		c.Must(append([]string{"submit", "--workers", fmt.Sprint(*workers), "soak", program, "--"}, args...)...)
		active := c.Await("soak", "active", *workers)
		j.folders = append(lo.Map(active.Workers, func(w devtest.Worker, _ int) string { return w.Dir }), filepath.Join(c.Dir, "blobs"))
		pids = active.PIDs()
	}
	for _, pid := range pids {
		p := process{pid: pid}
		devtest.Eventually(t, func() error {
			url, _ := os.ReadFile(filepath.Join(urls, fmt.Sprint(pid))) // it is empty until it is written
			p.usage = string(url)
			return lo.Validate(p.usage != "", "process %d has left no URL", pid)
		})
		p.url = get[struct{ URL string }](t, p.usage).URL
		j.processes = append(j.processes, p)
	}
	return j
}

var client = &http.Client{Timeout: devtest.Patience}

func get[T any](t *testing.T, url string) (value T) {
	t.Helper()
	answer, err := client.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	if err != nil || answer.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v: %s", url, answer.Status, err, body)
	}
	if err := json.Unmarshal(body, &value); err != nil {
		t.Fatalf("%s: %v", url, err)
	}
	return value
}

func (j *job) url() string {
	j.turn++
	return j.processes[j.turn%len(j.processes)].url
}

type page struct {
	Rows []struct {
		User, Page string
		total
	}
	Cursor string
}

// table follows a cursor to its end.
func (j *job) table(name string) map[string]total {
	j.Helper()
	rows := map[string]total{}
	for p := (page{}); ; {
		p = get[page](j.T, j.url()+"/api/tables/"+name+"?limit=1000&cursor="+p.Cursor)
		for _, row := range p.Rows {
			rows[row.User+row.Page] = row.total
		}
		if p.Cursor == "" {
			return rows
		}
	}
}

type status struct {
	Txid       uint64
	Records    int64
	StateBytes int64 `json:"state_bytes"`
}

func (j *job) status() status { return get[status](j.T, j.processes[0].url+"/api/job") }

// await waits until so many good records have committed.
func (j *job) await(good int64) {
	j.Helper()
	for deadline, ticks := time.Now().Add(devtest.Patience), time.Tick(50*time.Millisecond); ; {
		now := <-ticks
		if got := lo.SumBy(lo.Values(j.table("pages")), func(t total) int64 { return t.Count }); got == good {
			return
		} else if got > good || now.After(deadline) {
			j.Fatalf("the job has counted %d records of %d", got, good)
		}
	}
}

// browse reads as clients do, careless ones among them.
func (j *job) browse() {
	j.Helper()
	for _, path := range []string{"/api/tables/pages?key=p1", "/api/tables/heaviest", "/api/tables/seconds?top=5&by=count&window=latest", "/drpc/page?args=p2"} {
		get[any](j.T, j.url()+path)
	}
	// One cursor is left at its first page, and one at its second.
	get[page](j.T, j.url()+"/api/tables/sessions?limit=5")
	get[page](j.T, j.url()+"/api/tables/users?limit=5&cursor="+get[page](j.T, j.url()+"/api/tables/users?limit=5").Cursor)

	const whole = "GET /api/tables/users?limit=10000 HTTP/1.1\r\nHost: localhost\r\n\r\n"
	j.hangUp(whole[:len(whole)/2], 0)
	j.hangUp(whole, 0)
	j.hangUp(whole, 100)
}

// hangUp sends a request, and reads only so many bytes of the answer.
func (j *job) hangUp(request string, read int64) {
	conn := lo.Must(net.Dial("tcp", strings.TrimPrefix(j.url(), "http://")))
	defer conn.Close()
	lo.Must(io.WriteString(conn, request))
	lo.Must(io.CopyN(io.Discard, conn, read))
}

// usage adds up what all the processes use.
func (j *job) usage() (u usage) {
	for _, p := range j.processes {
		own := get[struct{ Heap, Objects, Goroutines int64 }](j.T, p.usage)
		pages := strings.Fields(string(lo.Must(os.ReadFile(fmt.Sprint("/proc/", p.pid, "/statm")))))[1]
		u.heap += own.Heap
		u.objects += own.Objects
		u.goroutines += own.Goroutines
		u.resident += lo.Must(strconv.ParseInt(pages, 10, 64)) * int64(os.Getpagesize())
		for _, link := range lo.Must(filepath.Glob(fmt.Sprint("/proc/", p.pid, "/fd/*"))) {
			if target, _ := os.Readlink(link); strings.HasSuffix(target, ".sst") { // it may just have been closed
				u.tables++
			} else {
				u.descriptors++
			}
		}
	}
	for _, folder := range j.folders {
		lo.Must(os.Stat(folder))
		// Files come and go meanwhile. Some are sparse, so it is their blocks that count.
		_ = filepath.Walk(folder, func(_ string, info fs.FileInfo, err error) error {
			if err == nil {
				u.disk += info.Sys().(*syscall.Stat_t).Blocks * 512
			}
			return nil
		})
	}
	s := j.status()
	u.state, u.batches = s.StateBytes, int64(s.Txid)
	return u
}
