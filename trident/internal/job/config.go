package job

import (
	"cmp"
	"log/slog"
	"runtime"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/plan"
	"github.com/galestream/gale/trident/internal/task"
)

const (
	batchesInFlight = 3
	trialRecords    = 1000
	// MaxBatchBytes keeps a batch's columns far below Arrow's 2 GiB.
	MaxBatchBytes = 512 << 20
)

// Config has the fields of trident.Config that are not the HTTP server's, checked and with their defaults filled in.
type Config struct {
	Dir       string
	Temporary bool
	Cluster   provider.Cluster
	Finish    bool

	// Parallelism and Batch may still be zero, since their defaults depend on the workers.
	Parallelism int
	Batch       coordinator.Limit
	Memory      int64
	Retries     int
	SkipTrial   bool
	Background  bool

	Logger *slog.Logger
	Clock  coordinator.Clock
}

// LocalResources returns those of this process alone. A GOMAXPROCS above the machine's count adds no cores.
func (c Config) LocalResources() plan.Resources {
	return plan.Resources{Parallelism: c.Parallelism, Workers: 1, Cores: min(runtime.GOMAXPROCS(0), runtime.NumCPU())}
}

func (c Config) stateOptions() state.Options {
	return state.Options{Memory: c.Memory, Logger: c.Logger}
}

// coreConfig has no ackers, since the batches do their own tracking.
func (c Config) coreConfig() core.Config {
	return core.Config{Ackers: core.NoAckers, Logger: c.Logger, Background: c.Background}
}

func (c Config) batch(p *plan.Compiled, r plan.Resources) coordinator.Limit {
	usual := task.DefaultBatch(c.Memory, r.Workers*r.Cores)
	return coordinator.Limit{Rows: cmp.Or(c.Batch.Rows, p.BatchRows(usual.Rows, r.Workers)), Bytes: cmp.Or(c.Batch.Bytes, usual.Bytes)}
}

func (c Config) newBudget(p *plan.Compiled, r plan.Resources) *task.Budget {
	return task.NewBudget(c.Memory, c.batch(p, r).Bytes)
}

// protocolConfig returns the coordinator's settings that do not depend on the stored state.
func (c Config) protocolConfig(p *plan.Compiled, r plan.Resources) protocol.Config {
	// A one-off run cannot go on later, so the end of its input is final.
	oneOff := c.Temporary && p.Bounded() && p.HasWatermark()
	config := protocol.Config{Batch: c.batch(p, r), InFlight: batchesInFlight, Retries: c.Retries, Finish: c.Finish || oneOff}
	// A stream in event time holds its records until their times are judged. Any other lets go of them as it decodes.
	if c.Batch.Bytes == 0 && !p.HasTimedSource() {
		config.MostBytes = min(4*config.Batch.Bytes, MaxBatchBytes)
	}
	if !c.SkipTrial {
		config.TrialRecords = trialRecords
	}
	return config
}
