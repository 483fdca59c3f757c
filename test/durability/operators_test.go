package durability

import (
	"bytes"
	"flag"
	"sync"
	"testing"

	"github.com/galestream/gale/trident"
)

var keepOperators = flag.String("keep-operators", "", "the name of a new archive in testdata, for this release's specimens of every operator")

// testdata/operators-1.zip was written by the first release, commit 3da1dc5, and must never be written
// again. The files operators_*test.go were copied into its package internal/durability, with their
// imports and the name of limits.MinCheckpointCost changed to that commit's, and this was run there:
//
//	go test ./internal/durability -run FromThisRelease -keep-operators operators-1
func TestEveryOperatorGoesOnFromEveryRelease(t *testing.T) {
	kept := archives(t, "operators-*.zip")
	if kept["operators-1.zip"] == nil {
		t.Fatal("the first release's archive is missing")
	}
	for name, f := range kept {
		t.Run(name, func(t *testing.T) { goOnFromEach(t, f) })
	}
}

// Each specimen takes seconds, so only one is written unless they are to be kept.
func TestEveryOperatorGoesOnFromThisRelease(t *testing.T) {
	if *keepOperators == "" {
		goOn(t, writeKilledFolder(t), openFolder)
		return
	}
	f := writeOperators(t)
	writeArchive(t, *keepOperators, f)
	goOnFromEach(t, f)
}

// A site is where a specimen's job goes on.
type site struct {
	configs []trident.Config
	// folder returns a state folder that has the last commit.
	folder func() string
}

func folderSite(dir string) site {
	return site{configs: []trident.Config{{Dir: dir}}, folder: func() string { return dir }}
}

func openFolder(t *testing.T, state files) site { return folderSite(state.folder(t)) }

func openBackup(t *testing.T, state files) site {
	dir := t.TempDir()
	must(t, trident.Restore(t.Context(), dir, bytes.NewReader(state["file"])))
	return folderSite(dir)
}

func openCluster(t *testing.T, state files) site {
	cluster := state.cluster(t, 3)
	checkout := func() string {
		dir := t.TempDir()
		must(t, trident.Checkout(t.Context(), cluster.Storage(), dir))
		return dir
	}
	return site{configs: workersOf(cluster, "a", "b", "c"), folder: checkout}
}

func goOnFromEach(t *testing.T, f files) {
	openers := map[string]func(*testing.T, files) site{
		"closed":          openFolder,
		"killed":          openFolder,
		"backup":          openBackup,
		"cluster":         openCluster,
		"crashed-cluster": openCluster,
	}
	for name, open := range openers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			goOn(t, f.under(name), open)
		})
	}
}

var (
	asWritten = sync.OnceValue(func() *model { return newModel(specimenRounds, false) })
	midway    = sync.OnceValue(func() *model { return newModel(specimenRounds+1, false) })
	atTheEnd  = sync.OnceValue(func() *model { return newModel(allRounds, true) })
)

// goOn checks a specimen as it is. It then runs one round that leaves windows open and
// some of the specimen's timers waiting, and another that finishes the job.
func goOn(t *testing.T, specimen files, open func(*testing.T, files) site) {
	// Reading a folder may tidy it, so the job gets a copy that is still as it was written.
	asWritten().checkState(t, open(t, specimen.under("state")).folder())
	place := open(t, specimen.under("state"))

	around := files{}
	around.put("outputs", specimen.under("outputs"))
	outputs := outputsFolder(around.folder(t))
	runRound := func(want *model, parallelism int) {
		w := newWorld(t, want.rounds, outputs)
		w.bounded = true
		c := startCrew(t, w, place.configs, func(config *trident.Config) {
			config.Parallelism = parallelism
			config.BatchRows = 1000
			config.Finish = want.finished
		})
		for _, job := range c.jobs {
			must(t, job.Wait())
		}
		closeAll(t, c.jobs)
		want.checkOutputs(t, outputs)
	}
	runRound(midway(), 4)
	runRound(atTheEnd(), 2)
	atTheEnd().checkState(t, place.folder())
}
