package trident_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

func onlyFunctions() (*trident.Topology, *trident.Table) {
	topology := trident.New("test")
	topology.DRPC("words").Each(ops.Split("args", "word")).Aggregate(ops.Count()).Return()
	return topology, nil
}

func countsWords(t *testing.T, job *trident.Job) {
	t.Helper()
	got, _, err := trident.Call[struct{ Count int64 }](t.Context(), job, "words", "to be or not")
	equal(t, err, nil)
	equal(t, got, []struct{ Count int64 }{{4}})
}

func TestAJobOfOnlyFunctionsServesUntilItIsStopped(t *testing.T) {
	dir := t.TempDir()
	for range 2 {
		topology, _ := onlyFunctions()
		ctx, stop := context.WithCancel(t.Context())
		job, err := topology.Start(ctx, trident.Config{Dir: dir, HTTP: "localhost:0"})
		equal(t, err, nil)
		countsWords(t, job)
		syncJob(t, job)
		status, body := fetch(t, http.MethodPost, job.URL()+"/drpc/words", "", "a b")
		equal(t, status, http.StatusOK)
		contains(t, body, `"rows":[{"count":2}]`)
		equal(t, job.Status().State, trident.Running)
		contains(t, getText(t, job, "/readyz"), "ok")
		contains(t, getText(t, job, "/api/job"), `"running"`)
		contains(t, getText(t, job, "/metrics"), "gale_txid")
		stop()
		equal(t, job.Wait(), nil)
		closeJob(t, job)
	}
	contains(t, trident.New("empty").Err(), "no streams and no DRPC functions")
}

func TestAJobOfOnlyFunctionsServesOnAClusterUntilItIsStopped(t *testing.T) {
	c := newCrew(t, trident.Config{}, onlyFunctions, "a", "b")
	for _, slot := range []string{"a", "b"} {
		c.awaitState(slot, trident.Running)
		countsWords(t, c.jobs[slot])
	}
	// It has no input that a stop could leave unread.
	for _, job := range c.jobs {
		closeJob(t, job)
		equal(t, job.Wait(), nil)
		equal(t, job.Status().State, trident.Stopped)
	}
}
