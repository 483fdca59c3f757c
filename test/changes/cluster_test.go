package changes_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/test/clustertest"
	"github.com/galestream/gale/trident"
)

// worker is one process of a job on a cluster.
type worker struct {
	job   *trident.Job
	steps []watched
}

func (w *worker) crash(t *testing.T) {
	w.job.Abort()
	if err := w.job.Close(); err != nil && !errors.Is(err, core.ErrAborted) {
		t.Error(err)
	}
}

func TestRandomPipelinesOfChangesOnAClusterAgreeWithBruteForce(t *testing.T) {
	eachSeed(t, *seeds/5, func(t *testing.T, random *rand.Rand) {
		h := newHarness(t, random)
		p := newPipeline(h, random)
		workers := make([]*worker, 2+random.IntN(2))
		cluster := clustertest.New(t, len(workers))
		started := 0
		start := func() *worker { // with an empty disk
			started++
			config := trident.Config{Cluster: cluster.Slot(fmt.Sprint("slot", started)), Logger: h.Config.Logger, BatchRows: h.Config.BatchRows, SkipTrial: true}
			topology, steps := p.build()
			job, err := topology.Start(context.Background(), config)
			if err != nil {
				t.Fatal(err)
			}
			return &worker{job: job, steps: steps}
		}
		for i := range workers {
			workers[i] = start()
			defer func() { workers[i].crash(t) }()
		}

		for range 8 {
			p.sources[0].change(random)
			p.sources[1].change(random)
			if lost := random.IntN(3 * len(workers)); lost < len(workers) { // perhaps in mid-batch
				workers[lost].crash(t)
				workers[lost] = start()
			}
			asked := workers[random.IntN(len(workers))]
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			err := asked.job.Sync(ctx)
			cancel()
			if err != nil {
				t.Fatal(err)
			}
			for _, step := range asked.steps {
				step.check(t)
			}
		}
	})
}
