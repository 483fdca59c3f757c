package trident_test

import (
	"runtime"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/internal/memlog"
	"github.com/galestream/gale/trident"
)

func TestServingTakesSpareProcessorsAndGivesThemBack(t *testing.T) {
	t.Setenv("GOMAXPROCS", "")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(runtime.NumCPU()))
	topology, _ := byUser(memlog.New("a", 1).Follow())
	plan := lo.Must(topology.Explain(trident.Config{}))

	job := start(t, topology, trident.Config{HTTP: ":0"})
	equal(t, runtime.GOMAXPROCS(0) > runtime.NumCPU(), true)
	equal(t, lo.Must(topology.Explain(trident.Config{})), plan)
	closeJob(t, job)
	equal(t, runtime.GOMAXPROCS(0), runtime.NumCPU())

	runtime.GOMAXPROCS(runtime.NumCPU() + 1)
	start(t, topology, trident.Config{HTTP: ":0"})
	equal(t, runtime.GOMAXPROCS(0), runtime.NumCPU()+1)
}
