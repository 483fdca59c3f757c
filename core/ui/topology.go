package ui

import (
	"cmp"
	"errors"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
)

// maxErrorRunes bounds an error's text, which is sent every second and may quote a record.
const maxErrorRunes = 2000

// A topologyReport is the answer of api/topology. Its figures are totals since
// its tasks started; the page makes rates from the differences between two answers.
type topologyReport struct {
	Name       string            `json:"name"`
	Extended   bool              `json:"extended"`
	State      string            `json:"state"`
	Error      string            `json:"error"`
	Uptime     float64           `json:"uptime_seconds"`
	Workers    []workerReport    `json:"workers"`
	Components []componentReport `json:"components"`
}

type workerReport struct {
	Host   string `json:"host"`
	PID    int    `json:"pid"`
	Cores  int    `json:"cores"`
	Memory uint64 `json:"memory_bytes"`
	Leader bool   `json:"leader"`
}

type componentReport struct {
	ID        string           `json:"id"`
	Kind      core.Kind        `json:"kind"`
	Inputs    []inputReport    `json:"inputs"`
	Executors []executorReport `json:"executors"`
	figures
}

type inputReport struct {
	Source   string `json:"source"`
	Stream   string `json:"stream"`
	Grouping string `json:"grouping"`
}

type executorReport struct {
	Worker int           `json:"worker"` // an index in Workers
	Tasks  []core.TaskID `json:"tasks"`
	figures
}

type figures struct {
	Emitted         int64        `json:"emitted"`
	Transferred     int64        `json:"transferred"`
	Executed        int64        `json:"executed"`
	Acked           int64        `json:"acked"`
	Failed          int64        `json:"failed"`
	ExecuteLatency  float64      `json:"execute_seconds"`
	ProcessLatency  float64      `json:"process_seconds"`
	CompleteLatency float64      `json:"complete_seconds"`
	Busy            float64      `json:"busy_seconds"`
	Errors          int64        `json:"errors"`
	Restarts        int64        `json:"restarts"`
	LastError       *errorReport `json:"last_error"`
}

type errorReport struct {
	Time    time.Time   `json:"time"`
	Task    core.TaskID `json:"task"`
	Message string      `json:"message"`
}

func report(job *core.Job, options Options) topologyReport {
	r := topologyReport{Name: options.Name, Extended: options.Extended, State: "waiting", Workers: []workerReport{}, Components: []componentReport{}}
	if job == nil {
		return r
	}
	// Read in this order, the figures of a job that has ended are its last.
	condition := job.Condition()
	now := read(job)
	r.Name = cmp.Or(r.Name, now.description.Name)
	r.Error = lo.Ellipsis(condition.Detail, maxErrorRunes)
	switch {
	case condition.State == "failed" && errors.Is(job.Wait(), provider.ErrEpochEnded):
		return r
	case condition.State != "waiting" && condition.State != "retrying":
		r.State = condition.State
	case len(now.workers) > 0:
		r.State = "idle"
	}
	if len(now.workers) > 0 {
		r.Uptime = now.uptime.Seconds()
		r.Workers = now.workerReports()
		r.Components = now.componentReports()
	}
	return r
}

func figuresOf(s core.Stats) figures {
	f := figures{
		Emitted: s.Emitted, Transferred: s.Transferred, Executed: s.Executed, Acked: s.Acked, Failed: s.Failed,
		ExecuteLatency: s.ExecuteLatency.Seconds(), ProcessLatency: s.ProcessLatency.Seconds(), CompleteLatency: s.CompleteLatency.Seconds(),
		Busy: s.Busy.Seconds(), Errors: s.Errors, Restarts: s.Restarts,
	}
	if e := s.LastError; e != nil {
		f.LastError = &errorReport{s.LastErrorAt, e.Task, lo.Ellipsis(e.Op+": "+e.Err.Error(), maxErrorRunes)}
	}
	return f
}
