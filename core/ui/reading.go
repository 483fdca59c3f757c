package ui

import (
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
)

// A reading is a job's figures, all for one arrangement of its executors.
type reading struct {
	description core.Description
	workers     []core.WorkerStatus
	components  map[string]core.Stats
	executors   map[string][]core.Stats
	uptime      time.Duration
}

func read(job *core.Job) reading {
	for {
		topology := job.Topology()
		r := reading{description: topology.Describe(), workers: job.Workers(), components: job.Stats(), executors: job.ExecutorStats(), uptime: job.Uptime()}
		// An epoch that began meanwhile may have other executors.
		if job.Topology() == topology {
			return r
		}
	}
}

func (r reading) workerReports() []workerReport {
	return lo.Map(r.workers, func(w core.WorkerStatus, i int) workerReport {
		return workerReport{Host: w.Host, PID: w.PID, Cores: w.Cores, Memory: w.Memory, Leader: i == 0}
	})
}

func (r reading) componentReports() []componentReport {
	workerOf := map[core.TaskID]int{}
	for i, w := range r.workers {
		for _, e := range w.Executors {
			workerOf[e.Tasks[0]] = i
		}
	}
	return lo.Map(r.description.Components, func(c core.Component, _ int) componentReport {
		return componentReport{
			ID: c.ID, Kind: c.Kind, figures: figuresOf(r.components[c.ID]),
			Inputs: lo.Map(c.Inputs, func(in core.Subscription, _ int) inputReport {
				return inputReport{in.Source, in.Stream, in.Grouping.String()}
			}),
			Executors: lo.Map(c.Executors, func(e core.Executor, i int) executorReport {
				return executorReport{Worker: workerOf[e.Tasks[0]], Tasks: e.Tasks, figures: figuresOf(r.executors[c.ID][i])}
			}),
		}
	})
}
