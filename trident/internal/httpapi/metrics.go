package httpapi

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/galestream/gale/trident/internal/job"
)

// jobLabel is not "job", which Prometheus gives to every target itself.
const jobLabel = "topology"

// metrics reads a job's Status at each scrape. Only its histograms work by the batch.
type metrics struct {
	job                *job.Job
	cursors            *cursors
	commits, latencies prometheus.Histogram
}

func newMetrics(j *job.Job, c *cursors) *metrics {
	histogram := func(name, help string, buckets int) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: name, Help: help, ConstLabels: prometheus.Labels{jobLabel: j.Name()}, Buckets: prometheus.ExponentialBuckets(0.001, 2, buckets),
		})
	}
	return &metrics{
		job: j, cursors: c,
		commits:   histogram("gale_commit_seconds", "Time that a batch took to apply its rows and make them durable.", 16),
		latencies: histogram("gale_latency_seconds", "Age of a batch's oldest record at its commit, with its wait in the source.", 23),
	}
}

func (m *metrics) observe(c job.Commit) {
	if c.Took > 0 {
		m.commits.Observe(c.Took.Seconds())
	}
	if c.Latency > 0 {
		m.latencies.Observe(c.Latency.Seconds())
	}
}

func (m *metrics) handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, m.commits, m.latencies, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxReads})
}

// Describe lists nothing, since which metrics there are changes: an unknown lag or watermark is left out.
func (*metrics) Describe(chan<- *prometheus.Desc) {}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	sender := func(kind prometheus.ValueType) func(name, help string, value float64, pairs ...string) {
		return func(name, help string, value float64, pairs ...string) {
			labels := prometheus.Labels{jobLabel: m.job.Name()}
			for i := 0; i < len(pairs); i += 2 {
				labels[pairs[i]] = pairs[i+1]
			}
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc("gale_"+name, help, nil, labels), kind, value)
		}
	}
	counter, gauge := sender(prometheus.CounterValue), sender(prometheus.GaugeValue)
	s, run := m.job.Status(), m.job.RunStats()
	// A counter that began at its stored total would look like a burst, or hide a restart.
	counter("records_total", "Records committed in this run.", float64(run.Records))
	counter("skipped_total", "Records with nothing in them.", float64(run.Skipped))
	counter("dead_letters_total", "Records and rows that were set aside.", float64(run.DeadLetters))
	counter("late_total", "Rows that came too late for a step or a window.", float64(run.Late))
	counter("retries_total", "Failures after which a batch was tried again.", float64(s.Retries))
	gauge("txid", "The last committed batch.", float64(s.Txid))
	if s.KnowsStateBytes() {
		gauge("state_bytes", "Size of the tables and the stored dead letters.", float64(s.StateBytes))
	}
	gauge("waiting_seconds", "Age of the oldest record that is read and not committed.", s.OldestWaiting.Seconds())
	for _, state := range job.States {
		gauge("status", "1 for the state that the job is in.", oneIf(state == s.State), "state", string(state))
	}
	gauge("catching_up", "1 while the job works through windows or timers that are due.", oneIf(s.CatchingUp))
	if !s.Watermark.IsZero() {
		gauge("watermark_timestamp_seconds", "The smallest watermark, or how far the job has caught up.", float64(s.Watermark.UnixMilli())/1000)
	}
	for _, stream := range s.Streams {
		if stream.Lag >= 0 {
			gauge("lag", "Input that has yet to be read.", float64(stream.Lag), "stream", stream.Name, "unit", stream.LagUnit)
		}
	}
	for _, l := range m.job.Lacking() {
		gauge("lacking_records", "Records that lacked a field in use, over all runs.", float64(l.Records), "stream", l.Stream, "field", l.Field)
	}
	for _, sink := range s.Sinks {
		gauge("outbox_batches", "Batches that wait for a sink.", float64(sink.Batches), "sink", sink.Name)
		gauge("outbox_bytes", "Bytes that wait for a sink.", float64(sink.Bytes), "sink", sink.Name)
		gauge("sink_failing", "1 while a sink is failing.", oneIf(sink.Err != nil), "sink", sink.Name)
	}
	pins, memory := m.cursors.usage()
	gauge("cursor_pins", "Batches that are pinned for cursors.", float64(pins))
	gauge("cursor_pin_bytes", "Memory that those pins take.", float64(memory))
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
