//go:build linux

package systemtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster/client"
	"github.com/galestream/gale/test/devtest"
)

// A job is a topology of the program in the folder job.
type job struct {
	*rig
	name string
	feed *feed
	args []string
	// replicas has the workers that the test has started itself, by process id.
	replicas map[int]*devtest.Process
}

// job's flags are beside those that name the input.
func (r *rig) job(name string, input *feed, flags ...string) *job {
	j := &job{rig: r, name: name, feed: input, replicas: map[int]*devtest.Process{}}
	j.args = slices.Concat(input.args, flags, []string{"-traps", r.folder(name + "-traps")})
	return j
}

func (j *job) submit(workers int) client.Topology {
	j.Helper()
	j.must(j.Submit(j.patience(), client.Submission{Name: j.name, Binary: program(j.T, jobPackage), Args: j.args, Workers: workers}))
	return j.active(workers)
}

func (j *job) rebalance(workers int) client.Topology {
	j.Helper()
	j.must(j.Rebalance(j.patience(), j.name, workers, nil))
	return j.active(workers)
}

// replica starts a worker that is told of the two stores and nothing else. Its disk is that of a machine.
func (j *job) replica(machine string, launcher ...string) *devtest.Process {
	env := []string{"GALE_ETCD=" + strings.Join(j.config.Etcd.Endpoints, ","), "GALE_BLOBS=" + j.config.Blobs, "XDG_CACHE_HOME=" + j.in(machine)}
	if j.config.Etcd.Insecure {
		env = append(env, "GALE_ETCD_INSECURE=true")
	}
	p := j.spawn(env, slices.Concat(launcher, []string{program(j.T, jobPackage)}, j.args)...)
	j.replicas[p.PID] = p
	return p
}

// await waits until the cluster's account of a topology is as wanted.
func (r *rig) await(name, wanted string, ok func(client.Topology) bool) (t client.Topology) {
	r.Helper()
	r.until(func() (err error) {
		t, err = r.Topology(r.Context(), name)
		return cmp.Or(err, lo.Validate(ok(t), "%s should %s, and is %+v", name, wanted, t))
	})
	return t
}

// active waits until so many workers run the job, all alive, and no others are registered.
func (j *job) active(workers int) client.Topology {
	j.Helper()
	return j.await(j.name, fmt.Sprint("be active on ", workers, " workers"), func(t client.Topology) bool {
		return t.Status == client.Active && len(t.Workers) == workers &&
			lo.EveryBy(t.Workers, func(w client.Worker) bool { return w.State == "running" && devtest.Alive(w.PID) })
	})
}

// pids are in order of size.
func pids(t client.Topology) []int {
	return slices.Sorted(slices.Values(lo.Map(t.Workers, func(w client.Worker, _ int) int { return w.PID })))
}

// ask decodes what a topology's workers answer.
func (r *rig) ask(name, path string, into any) error {
	answer := httptest.NewRecorder()
	r.Routes(name).ServeHTTP(answer, httptest.NewRequestWithContext(r.patience(), http.MethodGet, path, nil))
	if answer.Code != http.StatusOK {
		return fmt.Errorf("%s of %s: %d %s", path, name, answer.Code, answer.Body)
	}
	return json.NewDecoder(answer.Body).Decode(into)
}

// status is a worker's own account of the job.
type status struct {
	State, Error string
	Txid         uint64
	Records      int64
	StateBytes   int64   `json:"state_bytes"`
	Latency      float64 `json:"latency_seconds"`
	Sinks        []struct {
		Batches int
		Error   string
	}
}

func (j *job) awaitStatus(wanted string, ok func(status) bool) (s status) {
	j.Helper()
	j.until(func() error {
		s = status{}
		err := j.ask(j.name, "/api/job", &s)
		return cmp.Or(err, lo.Validate(ok(s), "%s should %s, and has %+v", j.name, wanted, s))
	})
	return s
}

// catchUp waits until the job has committed as much as was written before the call.
func (j *job) catchUp() status {
	j.Helper()
	written := j.feed.written()
	return j.awaitStatus(fmt.Sprint("reach ", written, " records"), func(s status) bool { return s.Records >= written })
}

// goesOn waits until the job has committed input that is yet to be written.
func (j *job) goesOn() {
	j.Helper()
	written := j.feed.written()
	j.awaitStatus(fmt.Sprint("pass ", written, " records"), func(s status) bool { return s.Records > written })
}

func (j *job) table() (map[string]total, error) {
	var text strings.Builder
	if _, err := j.Rows(j.patience(), j.name, "users", &text); err != nil {
		return nil, err
	}
	type row struct {
		User string
		total
	}
	rows := devtest.Lines[row](j.T, text.String())
	table := lo.SliceToMap(rows, func(r row) (string, total) { return r.User, r.total })
	j.equal("rows for the table's keys", len(rows), len(table))
	return table, nil
}

// exact stops the feed, and checks the table and any sink once the job has read as many records as there are.
func (j *job) exact() {
	j.Helper()
	j.feed.stop()
	j.catchUp()
	var table map[string]total
	j.until(func() (err error) {
		table, err = j.table()
		return err
	})
	j.must(differs(table, j.feed.want))
	if slices.Contains(j.args, "-output") {
		j.feed.checkDelivered()
	}
}

func differs[V comparable](got, want map[string]V) error {
	for _, key := range slices.Sorted(maps.Keys(lo.Assign(got, want))) {
		if got[key] != want[key] || lo.HasKey(got, key) != lo.HasKey(want, key) {
			return fmt.Errorf("%d keys, of %d; %q has %+v, and should have %+v", len(got), len(want), key, got[key], want[key])
		}
	}
	return nil
}

// logs returns what the supervisors have of the workers' output.
func (r *rig) logs(name string, options client.LogOptions) string {
	r.Helper()
	var text strings.Builder
	r.must(r.Logs(r.patience(), name, options, &text))
	return text.String()
}

// A trap catches the first worker to reach a step of package failpoint.
type trap struct {
	job  *job
	path string
}

func (j *job) trapPath(step string) string {
	return j.in(j.name+"-traps", strings.ReplaceAll(step, "/", "-"))
}

func (j *job) trap(step string) trap { return trap{j, j.write(j.trapPath(step), nil)} }

// caught waits for a worker, and returns it with a function that lets it go on.
func (t trap) caught() (w client.Worker, release func()) {
	j := t.job
	j.Helper()
	var found []string
	j.until(func() error {
		found = lo.Must(filepath.Glob(t.path + ".[0-9]*"))
		return lo.Validate(len(found) > 0, "no worker has reached %s", filepath.Base(t.path))
	})
	pid := lo.Must(strconv.Atoi(strings.TrimPrefix(found[0], t.path+".")))
	j.await(j.name, fmt.Sprint("list process ", pid), func(t client.Topology) (listed bool) {
		w, listed = lo.Find(t.Workers, func(w client.Worker) bool { return w.PID == pid })
		return listed
	})
	return w, func() { j.must(os.Remove(found[0])) }
}

// destroyAt destroys the first worker to reach a step.
func (j *job) destroyAt(step string) client.Worker {
	j.Helper()
	w, release := j.trap(step).caught()
	j.step("destroy process %d at %s", w.PID, step)
	j.destroy(w)
	release()
	return w
}

// suspendAt stops the first worker to reach a step, which goes on from there when it is resumed.
func (j *job) suspendAt(step string) client.Worker {
	j.Helper()
	w, release := j.trap(step).caught()
	j.step("suspend process %d at %s", w.PID, step)
	j.signal(w.PID, syscall.SIGSTOP)
	release()
	return w
}
