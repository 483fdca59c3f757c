package durability

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/test/clustertest"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

// A specimen has read so many records, and its sink has taken none. The input goes on to the second number.
const specimenRecords, allRecords = 210, 310

// files has contents by slash-separated paths. A specimen's are:
//
//	closed/…              a store that was closed
//	crashed/…             a store whose job was running
//	backup/file           a backup
//	cluster/checkpoint/N  the checkpoint of a cluster's log
//	cluster/log/N         its entries
//	cluster/blobs/…       its objects
type files map[string][]byte

func readFiles(t *testing.T, from fs.FS) files {
	f := files{}
	must(t, fs.WalkDir(from, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			f[name], err = fs.ReadFile(from, name)
		}
		return err
	}))
	return f
}

func (f files) names() []string { return slices.Sorted(maps.Keys(f)) }

func (f files) under(folder string) files {
	part := files{}
	for name, data := range f {
		if rest, ok := strings.CutPrefix(name, folder+"/"); ok {
			part[rest] = data
		}
	}
	return part
}

func (f files) put(folder string, part files) {
	maps.Copy(f, lo.MapKeys(part, func(_ []byte, name string) string { return folder + "/" + name }))
}

var zeros = make([]byte, 4096)

// used returns data without most of the zeros at its end. Badger's logs are mostly those.
func used(data []byte) []byte {
	for len(data) > len(zeros) && bytes.HasSuffix(data, zeros) {
		data = data[:len(data)-len(zeros)]
	}
	return data
}

// folder writes the files into a new folder.
func (f files) folder(t *testing.T) string {
	dir := t.TempDir()
	for name, data := range f {
		file := filepath.Join(dir, name)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, used(data), 0o600), os.Truncate(file, int64(len(data)))))
	}
	return dir
}

// cluster loads the files into a new cluster. A log has no gaps, so its entries are numbered anew.
func (f files) cluster(t *testing.T, workers int) *clustertest.Cluster {
	c, ctx := clustertest.New(t, 1), t.Context()
	for range 10 { // to pass the epochs that the specimen has seen
		worker := lo.Must(c.Slot("earlier").Join(ctx, provider.Program{Name: "sales"}))
		must(t, errors.Join(lo.T2(worker.Next(ctx)).B, worker.Close()))
	}
	c.Resize(workers)
	storage, number := c.Storage(), uint64(0)
	for name, data := range f.under("checkpoint") {
		for last := lo.Must(strconv.ParseUint(name, 10, 64)); number < last; {
			number++
			must(t, storage.Log.Checkpoint(ctx, provider.Entry{Number: number, Data: data}))
		}
	}
	log := f.under("log")
	for _, name := range log.names() {
		number++
		must(t, storage.Log.Append(ctx, provider.Entry{Number: number, Data: log[name]}))
	}
	for name, data := range f.under("blobs") {
		must(t, storage.Blobs.Put(ctx, name, func(w io.Writer) error { return lo.T2(w.Write(data)).B }))
	}
	return c
}

func clusterFiles(t *testing.T, storage provider.Storage) files {
	checkpoint, entries, err := storage.Log.Read(t.Context())
	must(t, err)
	f := files{fmt.Sprintf("checkpoint/%04d", checkpoint.Number): checkpoint.Data}
	for _, e := range entries {
		f[fmt.Sprintf("log/%04d", e.Number)] = e.Data
	}
	for _, name := range lo.Must(storage.Blobs.List(t.Context(), "")) {
		f["blobs/"+name] = lo.Must(io.ReadAll(lo.Must(storage.Blobs.Open(t.Context(), name))))
	}
	return f
}

// await polls, since a status has no event to wait on.
func await(t *testing.T, job *trident.Job, ready func() bool) {
	t.Helper()
	ticker, timeout := time.NewTicker(2*time.Millisecond), time.After(2*time.Minute)
	defer ticker.Stop()
	for !ready() {
		select {
		case <-ticker.C:
		case <-job.Done():
			t.Fatalf("the job stopped: %v", job.Wait())
		case <-timeout:
			t.Fatalf("stuck at %+v", job.Status())
		}
	}
}

func awaitRecords(t *testing.T, job *trident.Job, n int64) {
	t.Helper()
	await(t, job, func() bool { return job.Stats().Records == n })
}

func follow(t *testing.T, log *memlog.Log, config trident.Config) *trident.Job {
	config.BatchRows, config.Parallelism = 40, 2
	job, err := pipeline(log.Follow(), tridenttest.NewOutput[sold]().Sink()).Start(context.Background(), config)
	must(t, err)
	return job
}

var made files

// specimen returns what this release writes.
func specimen(t *testing.T) files {
	if made != nil {
		return made
	}
	defer failpoint.Set(func(step string) error {
		return lo.Ternary(step == "sink/before-write", errors.New("the sink is down"), nil)
	})()
	f, dir := files{}, t.TempDir()

	// The first run has so little memory that it flushes, and the second leaves its deltas.
	job := follow(t, input(80), trident.Config{Dir: dir, Memory: 1})
	awaitRecords(t, job, 80)
	must(t, job.Close())
	job = follow(t, input(specimenRecords), trident.Config{Dir: dir})
	awaitRecords(t, job, specimenRecords)
	f.put("crashed", readFiles(t, os.DirFS(dir)))
	must(t, job.Close())
	f.put("closed", readFiles(t, os.DirFS(dir)))

	var backup bytes.Buffer
	stored := lo.Must(trident.Inspect(dir))
	must(t, errors.Join(stored.Backup(t.Context(), &backup), stored.Close()))
	f["backup/file"] = backup.Bytes()

	f.put("cluster", clusterSpecimen(t))
	made = f
	return f
}

// clusterSpecimen has two workers write a snapshot, and then some batches.
func clusterSpecimen(t *testing.T) files {
	c := clustertest.New(t, 2)
	run := func(records, snapshotCost int64, ready func() bool) {
		defer func(usual int64) { limits.MinCheckpointCost = usual }(limits.MinCheckpointCost)
		limits.MinCheckpointCost = snapshotCost
		a, b := follow(t, input(records), trident.Config{Cluster: c.Slot("a")}), follow(t, input(records), trident.Config{Cluster: c.Slot("b")})
		await(t, a, func() bool { return a.Stats().Records == records && ready() })
		a.Abort()
		b.Abort()
		_, _ = a.Close(), b.Close() // they say that they were aborted
	}
	run(90, 1<<19, func() bool { return lo.T3(c.Storage().Log.Read(t.Context())).A.Number > 0 })
	run(specimenRecords, 1<<30, func() bool { return true })
	return clusterFiles(t, c.Storage())
}

// finish runs a job on a specimen's state to the end of the input, in a folder or on each
// of some workers. It returns any refusal, and fails the test if the sink gets a wrong row.
func finish(t *testing.T, configs ...trident.Config) (err error) {
	t.Helper()
	out := tridenttest.NewOutput[sold]()
	var jobs []*trident.Job
	for i := 0; i < len(configs) && err == nil; i++ {
		config := configs[i]
		config.Finish, config.BatchRows, config.Parallelism = true, 60, 3
		var job *trident.Job
		if job, err = pipeline(input(allRecords).Bounded(), out.Sink()).Start(context.Background(), config); err == nil {
			jobs = append(jobs, job)
		}
	}
	for _, job := range jobs {
		if err == nil {
			err = job.Wait()
		}
	}
	if err == nil && configs[0].Dir != "" {
		equal(t, "the records that the last run read", jobs[0].RunStats().Records, allRecords-specimenRecords)
	}
	if configs[0].Cluster != nil { // a worker that is closed would wait to be relieved
		lo.ForEach(jobs, func(job *trident.Job, _ int) { job.Abort() })
	}
	for _, job := range jobs {
		if closed := job.Close(); !errors.Is(closed, core.ErrAborted) {
			err = errors.Join(err, closed)
		}
	}
	got, want := append([]sold{}, out.Rows()...), soldIn(allRecords)
	if err != nil {
		want = want[:min(len(got), len(want))]
	}
	equal(t, "the sink's rows", got, want)
	return err
}

func workersOf(c *clustertest.Cluster, slots ...string) []trident.Config {
	return lo.Map(slots, func(slot string, _ int) trident.Config { return trident.Config{Cluster: c.Slot(slot)} })
}

// kindOf sorts a specimen's files by what they hold.
func kindOf(name string) string {
	base := path.Base(name)
	switch {
	case strings.HasSuffix(name, ".blob"):
		return lo.Ternary(strings.HasPrefix(base, "70"), "image", "delta file")
	case base[0] >= '0' && base[0] <= '9':
		return lo.CoalesceOrEmpty(path.Ext(name), path.Base(path.Dir(name)))
	}
	return base
}
