//go:build linux

package systemtest

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster/client"
)

var restoredKeys = flag.Int64("keys", 20_000, "how many keys are restored, after a hundred updates each")

var restoredBytes = regexp.MustCompile(`restored txid=\d+ bytes=(\d+)`)

func TestARestoreFollowsTheKeysAndOutlivesChanges(t *testing.T) {
	takeTurn(t)
	keys := *restoredKeys
	updates := 100 * keys
	r := newRig(t, options{plain: true})
	input := r.files("input")
	file := lo.Must(os.Create(r.in("input", "history.jsonl")))
	lines, totals := bufio.NewWriterSize(file, 1<<20), make([]total, keys)
	for i := range updates {
		key, bytes := i%keys, i%7
		totals[key] = total{totals[key].Count + 1, totals[key].Sum + bytes}
		fmt.Fprintf(lines, `{"user":"u%d","bytes":%d}`+"\n", key, bytes)
	}
	r.must(lines.Flush())
	r.must(file.Close())
	for key, total := range totals {
		input.want[user(key)] = total
	}
	input.others = updates
	input.users = int(keys)

	// No batch has a key twice, so every update is stored. The least log between snapshots is
	// in proportion to the state, and is the default's at 100,000 keys.
	j := r.job("job", input, "-batch-rows", fmt.Sprint(keys), "-snapshot-every", fmt.Sprint(64*keys/100_000))
	j.replica("a")
	j.replica("b")
	j.active(2)
	for done := int64(0); done < updates; { // each wait is for progress, whatever the pace
		done = j.awaitStatus("go on", func(s status) bool { return s.Records > done }).Records
	}
	share := j.catchUp().StateBytes / 2
	history := share * updates / keys

	r.step("destroy a worker")
	r.destroy(j.active(2).Workers[1])
	j.active(1)
	restoring := func(machine string) (client.Worker, func()) {
		t.Helper()
		// Each worker that the new one takes shards from restores too.
		trap := j.trap("state/restore-move")
		j.replica(machine)
		w, release := trap.caught()
		r.await(j.name, "show the restore", func(t client.Topology) bool {
			return t.Status == client.Restoring && strings.Contains(t.Detail, "B of ")
		})
		j.replicas[w.PID].AwaitOutput("restoring")
		return w, release
	}
	_, release := restoring("c")
	release()
	for _, w := range j.active(2).Workers {
		found := restoredBytes.FindAllStringSubmatch(j.replicas[w.PID].Output(), -1)
		r.equal("the log has the restore", len(found) > 0, true)
		restored := lo.Must(strconv.ParseInt(found[len(found)-1][1], 10, 64))
		r.step("restored %d bytes, of a share of %d with a history of %d", restored, share, history)
		r.equal("a restore is the keys, and not their history", restored >= share/2 && restored < history/2, true)
	}
	j.exact()

	r.step("add and destroy workers during a restore")
	input.flow()
	caught, release := restoring("d")
	j.replica("e")
	registered := r.await(j.name, "have the fourth worker", func(t client.Topology) bool { return len(t.Workers) == 4 })
	another, _ := lo.Find(registered.Workers, func(w client.Worker) bool { return w.PID != caught.PID })
	r.destroy(another)
	next := j.trap("state/restore-move")
	release()
	last, release := next.caught()
	r.destroy(last)
	release()
	j.active(2)
	j.goesOn()
	j.exact()
}

func TestLatencyIncludesTheWaitUnderOverload(t *testing.T) {
	takeTurn(t)
	r := newRig(t, options{plain: true})
	input := r.topic()
	j := r.job("job", input, "-delay", "2ms", "-batch-rows", "100")
	j.replica("a")
	j.replica("b")
	j.active(2)
	const records = 6000
	r.must(input.add(records, 0))
	written := time.Now()

	// The last batch waited at least until the last question to which the job had not read it.
	var waited, asked time.Duration
	last := j.awaitStatus("read all", func(s status) bool {
		if s.Records < records {
			waited = asked
		}
		asked = time.Since(written)
		return s.Records == records
	})
	r.step("the last records waited at least %v, and the latency is %.1f s", waited, last.Latency)
	// The workers pass on their own readers' latency a moment later, and it stands while no batch follows.
	j.awaitStatus(fmt.Sprint("report a latency of ", waited, " or more"), func(s status) bool { return s.Latency >= waited.Seconds() })
	r.equal("the job was overloaded", waited > time.Second, true)
	j.exact()
}

func TestAStalledSinkOutlastsSnapshotsAndARescale(t *testing.T) {
	takeTurn(t)
	r := newRig(t, options{})
	r.daemons()
	input := r.topic()
	j := r.job("job", input, append(input.output, "-batch-rows", "12", "-memory", "4096")...)
	down := r.write(j.trapPath("sink/before-write")+".fail", nil)
	r.must(input.add(3000, 0))
	j.must(j.Submit(r.patience(), client.Submission{Name: j.name, Binary: program(t, jobPackage), Args: j.args, Workers: 2}))
	j.catchUp()
	j.awaitStatus("have a stalled sink", func(s status) bool { return s.Sinks[0].Batches >= 250 && s.Sinks[0].Error != "" })
	r.until(func() error {
		return lo.Validate(len(r.objects("/snapshots/")) > 0 && len(r.objects("/deltas/00000000000000000001-")) == 0, "no snapshot has passed the first batch")
	})
	r.equal("what is delivered", input.delivered(), "")

	r.step("destroy all, so that only the snapshot has the first rows")
	r.destroy(j.active(2).Workers...)
	j.active(2)
	input.flow()

	r.step("rescale in the middle of a delivery")
	delivering := j.trap("sink/before-commit")
	r.must(os.Remove(down))
	_, release := delivering.caught()
	rebalanced := make(chan error, 1)
	go func() { rebalanced <- r.Rebalance(t.Context(), j.name, 3, nil) }()
	r.await(j.name, "drain", func(t client.Topology) bool { return t.Status == client.Rebalancing })
	release()
	r.must(<-rebalanced)
	j.active(3)
	j.destroyAt("sink/after-write")
	j.rebalance(1)
	j.exact()
}

func TestDeletedKeysStayDeleted(t *testing.T) {
	t.Parallel()
	r := newRig(t, options{plain: true})
	input := r.topic()
	// With so little memory, keys are flushed.
	j := r.job("job", input, "-deletes", "-batch-rows", "12", "-memory", "4096")
	j.replica("a")
	j.active(1)
	j.replica("b")
	flushing := j.trap("state/flush-manifest")
	r.must(input.add(1500, 0))
	_, release := flushing.caught()
	release()
	j.active(2)
	j.exact()
	on := func(machine string) client.Worker {
		w, _ := lo.Find(j.active(2).Workers, func(w client.Worker) bool { return strings.HasPrefix(w.Dir, r.in(machine)+"/") })
		return w
	}

	// The shards come back to their old disk once while the log leads on from it, and once after a snapshot.
	for round, more := range []int{0, 2000} {
		r.step("move the shards away, delete keys, add %d events, and move them back", more)
		r.kill(on("b"))
		stand := fmt.Sprint("c", round)
		j.replica(stand)
		j.active(2)
		input.remove(100*round, 100*(round+1))
		r.must(input.add(more, 100*(round+1)))
		j.exact()
		r.kill(on(stand))
		j.replica("b")
		j.active(2)
		j.exact()
	}
	r.step("restart all on their disks")
	r.kill(j.active(2).Workers...)
	j.replica("a")
	j.replica("b")
	j.active(2)
	j.exact()
}
