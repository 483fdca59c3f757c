//go:build linux || darwin

package client_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster/client"
	"github.com/galestream/gale/core/provider"
)

// executors returns how many a component has, as a worker reports it.
func (r *rig) executors(name, component string) int {
	r.Helper()
	answer := httptest.NewRecorder()
	r.Routes(name).ServeHTTP(answer, httptest.NewRequestWithContext(r.ctx, http.MethodGet, "/api/topology", nil))
	var report struct {
		Components []struct {
			ID        string
			Executors []any
		}
	}
	r.must(json.Unmarshal(answer.Body.Bytes(), &report))
	for _, c := range report.Components {
		if c.ID == component {
			return len(c.Executors)
		}
	}
	return 0
}

func TestATopologysLife(t *testing.T) {
	r := newRig(t)
	r.nimbus()
	supervisors := []*daemon{r.supervisor(), r.supervisor()}

	first := r.submit("words", 2)
	r.equal("status", []any{first.Status, first.Detail, first.Wanted, len(first.Workers)}, []any{client.Active, "", 2, 2})
	r.equal("leaders", []bool{first.Workers[0].Leader, first.Workers[1].Leader}, []bool{true, false})
	r.equal("on one supervisor", first.Workers[0].Supervisor == first.Workers[1].Supervisor, false)
	r.equal("alive", lo.EveryBy(pids(first), alive), true)
	other := r.submit("Words", 1)
	r.equal("stored binaries", lo.Map(filesIn(r.config.Blobs), func(path string, _ int) string { return filepath.Base(path) }), []string{first.Binary})

	r.fails(r.Deactivate(r.ctx, "wirds"), client.ErrNotFound, `did you mean "`)
	r.must(r.Deactivate(r.ctx, "words"))
	paused := r.topology("words")
	r.equal("status and epoch", []any{paused.Status, paused.Epoch}, []any{client.Inactive, first.Epoch})
	r.must(r.Activate(r.ctx, "words"))
	r.equal("status", r.topology("words").Status, client.Active)
	_, err := r.Rows(r.ctx, "words", "counts", io.Discard)
	r.fails(err, client.ErrNotFound, "words")

	r.fails(r.Rebalance(r.ctx, "words", 4, nil), client.ErrRefused, "needs 4 slots", "it has 2", "1 free slot (4 in all, on 2 supervisors)")
	r.fails(r.Rebalance(r.ctx, "words", 0, map[string]int{"prints": 2}), client.ErrRefused, `did you mean "print"`)
	r.fails(r.Rebalance(r.ctx, "words", 0, map[string]int{"print": 5}), client.ErrRefused, "tasks number 4")
	r.must(r.Rebalance(r.ctx, "words", 3, map[string]int{"print": 4}))
	grown := r.topology("words")
	r.equal("the old workers", pids(grown)[:2], pids(first))
	r.equal("workers", len(grown.Workers), 3)
	r.equal("executors", r.executors("words", "print"), 4)
	r.must(r.Rebalance(r.ctx, "words", 2, nil))
	shrunk := r.topology("words")
	r.equal("workers, epochs and slots", []any{len(shrunk.Workers), shrunk.Epoch - grown.Epoch, r.slotsUsed()}, []any{2, uint64(1), 3})

	r.must(r.Rebalance(r.ctx, "words", 0, map[string]int{"print": 1}))
	r.equal("executors and workers", []any{r.executors("words", "print"), pids(r.topology("words"))}, []any{1, pids(shrunk)})

	misspelt := client.Submission{Name: "words", Binary: program, Settings: provider.Settings{Executors: map[string]int{"prints": 2}}}
	r.fails(r.Submit(r.ctx, misspelt), client.ErrRefused, `did you mean "print"`)
	upgraded := r.submit("words", 0, "-say", "tock")
	r.equal("folders", slices.Sorted(slices.Values(dirs(upgraded))), slices.Sorted(slices.Values(dirs(shrunk))))
	r.equal("old workers alive", lo.SomeBy(pids(shrunk), alive), false)
	r.equal("status and restarts", []any{upgraded.Status, upgraded.Restarts}, []any{client.Active, 0})
	r.eventually("the new program runs", func() bool { return strings.Contains(r.logs("words", client.LogOptions{Tail: 1}), "| tock ") })
	r.equal("drained", strings.Count(r.logs("words", client.LogOptions{Worker: upgraded.Workers[0].Slot}), "ended in good order\n"), 1)

	r.must(r.Kill(r.ctx, "words", false))
	r.equal("workers alive", lo.SomeBy(pids(upgraded), alive), false)
	r.equal("slots", r.slotsUsed(), 1)
	listed := lo.Must(r.List(r.ctx))
	r.equal("listed", []any{len(listed), pids(listed[0]), listed[0].Epoch}, []any{1, pids(other), other.Epoch})
	r.equal("status", r.topology("words").Status, client.Killed)
	r.equal("a killed topology's logs", strings.Contains(r.logs("words", client.LogOptions{}), "tock"), true)
	r.fails(r.Activate(r.ctx, "words"), client.ErrRefused, "submit it again")

	r.must(r.Kill(r.ctx, "words", true))
	r.must(r.Kill(r.ctx, "Words", true))
	r.equal("topologies", lo.Must(r.ListAll(r.ctx)), []client.Topology{})
	r.eventually("nothing is left", func() bool {
		// A supervisor keeps its id and its lock.
		return len(filesIn(r.config.Blobs)) == 0 && len(filesIn(r.config.Dir)) == 0 &&
			lo.EveryBy(supervisors, func(d *daemon) bool { return len(filesIn(d.config.Dir)) == 2 })
	})
}

func TestStateOutlivesAllButADrop(t *testing.T) {
	r := newRig(t)
	r.nimbus()
	r.supervisor()
	const row = `{"key":"shop"}` + "\n"
	first := r.submit("sales", 1, "-key", "shop")
	r.equal("rows", r.rows("sales"), "1: "+row)
	_, err := r.Rows(r.ctx, "sales", "../nope", io.Discard)
	r.fails(err, client.ErrNotFound, "there is no such table")
	_, err = r.Rows(r.ctx, "sales", "torn", io.Discard)
	r.fails(err, nil, "cut short")

	r.fails(r.trySubmit("sales", 1, "-key", "town"), client.ErrRefused, "the stored state has the key shop, and the pipeline town")
	r.equal("workers after a refusal", pids(r.topology("sales")), pids(first))
	r.submit("sales", 0, "-key", "shop")
	r.equal("rows after an upgrade", r.rows("sales"), "2: "+row+row)

	r.must(r.Kill(r.ctx, "sales", false))
	_, err = r.Rows(r.ctx, "sales", "log", io.Discard)
	r.fails(err, nil, "it is killed")
	r.submit("sales", 0, "-key", "shop", "-limit", "1")
	r.equal("rows after a kill", r.rows("sales"), "3: "+row+row+row)
	r.must(r.Rebalance(r.ctx, "sales", 2, nil))
	finished := r.topology("sales")
	r.equal("a finished job, rebalanced", []any{finished.Status, len(finished.Workers)}, []any{client.Finished, 2})

	r.must(r.Kill(r.ctx, "sales", true))
	r.submit("sales", 1, "-key", "town")
	r.equal("rows after a drop", r.rows("sales"), `1: {"key":"town"}`+"\n")
}

func TestReplicasNeedNoDaemon(t *testing.T) {
	r := newRig(t)
	file := filepath.Join(t.TempDir(), "gale.yaml")
	r.must(os.WriteFile(file, lo.Must(r.config.Marshal()), 0o600))
	replica := func() *exec.Cmd {
		ctx, cancel := context.WithCancel(r.ctx)
		cmd := exec.CommandContext(ctx, program, "-key", "shop")
		cmd.Env = append(os.Environ(), "GALE_CONFIG="+file, "GALE_ETCD="+r.config.Etcd.Endpoints[0], "GALE_NAME=sales")
		r.must(cmd.Start())
		t.Cleanup(func() {
			cancel()
			_ = cmd.Wait() // it may have been waited for
		})
		r.eventually("the replica is active", func() bool {
			listed := lo.Must(r.List(r.ctx))
			return len(listed) == 1 && listed[0].Status == client.Active && !listed[0].Managed && slices.Equal(pids(listed[0]), []int{cmd.Process.Pid})
		})
		return cmd
	}
	first := replica()
	r.equal("rows", r.rows("sales"), `1: {"key":"shop"}`+"\n")
	r.must(r.Deactivate(r.ctx, "sales"))
	r.equal("status", r.topology("sales").Status, client.Inactive)
	r.fails(r.Rebalance(r.ctx, "sales", 2, nil), client.ErrRefused, "replicas")
	r.fails(r.Logs(r.ctx, "sales", client.LogOptions{}, io.Discard), client.ErrRefused, "another scheduler")
	r.must(r.Kill(r.ctx, "sales", false))
	r.must(first.Wait())

	r.must(r.Activate(r.ctx, "sales"))
	second := replica()
	r.equal("txid", r.rows("sales")[:2], "2:")
	r.must(r.Kill(r.ctx, "sales", true))
	r.must(second.Wait())
	r.equal("what is left", []int{len(lo.Must(r.ListAll(r.ctx))), len(filesIn(r.config.Blobs))}, []int{0, 0})
	r.fails(r.Kill(r.ctx, "sales", true), client.ErrNotFound, `no topology "sales"`)
}
