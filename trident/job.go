package trident

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/httpapi"
	"github.com/galestream/gale/trident/internal/job"
)

// ErrMismatch is the class of errors that refuse a start because the stored
// state was made by a different pipeline. The state is left as it was.
var ErrMismatch = catalog.ErrMismatch

// An [ErrMismatch] is also of these classes, if it has such a difference.
var (
	// ErrMissedInput is for a table that was added late or left out. See [Table.AllowGaps].
	ErrMissedInput = catalog.ErrMissedInput
	// ErrContentsChanged is for a table whose aggregators, or whose other stored columns, have changed.
	ErrContentsChanged = catalog.ErrContentsChanged
)

// ErrWrongSchema stops a job when a new stream's first 1,000 records, or its
// whole bounded input, all became dead letters. It also does when a field that is a key or is
// aggregated, and is not a pointer, is in none of the first 1,000 rows that reach that step. See Config.SkipTrial.
var ErrWrongSchema = protocol.ErrWrongSchema

// ErrFinished stops a job that has been finished and whose input has grown since. See Config.Finish.
var ErrFinished = protocol.ErrFinished

// Job is a running topology, or on a cluster one of its workers. Its methods may be called from any goroutine.
type Job struct {
	topology *Topology
	job      *job.Job
	server   *httpapi.Server

	closeOnce sync.Once
	closeErr  error
}

// Start runs the job in this process, from where its state left off. A mistake
// in the pipeline, an input or a sink that cannot be reached, a port in use, or state that does
// not match ([ErrMismatch], [ErrMarker]) is an error that changes nothing.
//
// When ctx ends, the job commits the batches in flight and stops. The caller
// must close the job.
//
// With Config.Cluster it returns once this process is one of the job's workers. Sinks
// are opened later, and their errors come from [Job.Wait] or show in [Job.Status].
func (t *Topology) Start(ctx context.Context, config Config) (*Job, error) {
	compiled, settings, err := t.compile(config)
	if err := errors.Join(err, config.checkPlace()); err != nil {
		return nil, err
	}
	for _, source := range compiled.Sources() {
		if err := source.From.Check(ctx); err != nil {
			return nil, fmt.Errorf("stream %s: %w", source.Name, err)
		}
	}
	if !t.running.CompareAndSwap(false, true) {
		return nil, fmt.Errorf("job %s has already started; close it first", compiled.Name)
	}
	j := &Job{topology: t, job: job.New(compiled, settings)}
	// The port comes first, so that one in use leaves no folder behind.
	j.server, err = httpapi.New(j.job, config.forServer())
	if err != nil {
		t.running.Store(false)
		return nil, err
	}
	// The pipeline's own functions may read its tables before Start returns.
	for _, reader := range j.job.Tables() {
		t.tables[reader.Name].reader.Store(reader)
	}
	if err := j.job.Start(ctx, j.server); err != nil {
		return nil, errors.Join(err, j.release())
	}
	j.server.Serve()
	return j, nil
}

// Run is Start and Wait. After a nil error the tables can still be read, and the
// caller must close the job.
func (t *Topology) Run(ctx context.Context, config Config) (*Job, error) {
	j, err := t.Start(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := j.Wait(); err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return j, nil
}

// Wait blocks until the job stops. It returns nil if the job read bounded input
// to its end, or if its input has no end and it was asked to stop. A bounded job
// that was stopped early returns an error that wraps the context's: its tables
// are exact for what it has committed, and the next run does the rest.
func (j *Job) Wait() error { return publicError(j.job.Wait()) }

// Done returns a channel that is closed when Wait would return.
func (j *Job) Done() <-chan struct{} { return j.job.Done() }

// Sync waits until all input that the sources have at hand has been committed and
// delivered to the sinks, and the timers that are due have fired. It commits a
// batch even if there is no input.
func (j *Job) Sync(ctx context.Context) error { return publicError(j.job.Sync(ctx)) }

// Abort stops the job, or this worker, at once, as a crash would: the batches in
// flight are dropped, and the next run reads them again. It must still be closed.
func (j *Job) Abort() { j.job.Abort() }

// Close stops the job as the end of its context would, and lets go of its state and its port.
// Tables cannot be read afterwards.
//
// On a cluster the other workers go on without this one. If the input has ended, Close
// first goes on answering their reads: under a supervisor until the topology is killed,
// otherwise until all have called Close, and never past the end of the context of Start.
func (j *Job) Close() error {
	j.closeOnce.Do(func() {
		stopErr := j.job.Stop()
		j.closeErr = publicError(errors.Join(stopErr, j.release()))
	})
	return j.closeErr
}

func (j *Job) release() error {
	defer j.topology.running.Store(false)
	j.server.Close()
	return j.job.Close()
}

// Handler serves the job's tables, functions, metrics, probes and dashboard, for a
// server of the caller's own; see docs/http.md. It applies Config.Token and
// Config.Hosts. To mount it below a path, use [http.StripPrefix].
func (j *Job) Handler() http.Handler { return j.server.Handler() }

// URL returns where the job serves, such as "http://127.0.0.1:8080", or "" without Config.HTTP.
func (j *Job) URL() string { return j.server.URL() }
