package trident

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/drpc"
	"github.com/galestream/gale/core/ui"
	"github.com/galestream/gale/internal/backoff"
)

// The server's limits, which docs/http.md states.
const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	requestTimeout = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	// closeGrace is how long Close lets answers that are under way finish.
	closeGrace = time.Second
)

// web is a job's HTTP side. Nothing of it runs until it is served or its handler is asked for.
type web struct {
	job    *Job
	access ui.Access
	log    *slog.Logger
	// These are nil without Config.HTTP, and listener also while another worker has the port.
	address  *net.TCPAddr
	listener net.Listener
	server   *http.Server

	cursors cursors
	scans   scans
	letters letters
	history history
	// reads has a slot for each read in progress of more than one row.
	reads chan struct{}

	mount   sync.Once
	handler http.Handler
	// life ends when the job is closed.
	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup
}

// Handler serves the job's tables, functions, metrics, probes and dashboard, for a
// server of the caller's own; see docs/http.md. It applies Config.Token and
// Config.Hosts. To mount it below a path, use [http.StripPrefix].
func (j *Job) Handler() http.Handler {
	w := j.web
	w.mount.Do(func() {
		w.handler = w.routes()
		w.background.Go(w.tend)
	})
	return w.handler
}

// URL returns where the job serves, such as "http://127.0.0.1:8080", or "" without Config.HTTP.
func (j *Job) URL() string {
	if j.web.address == nil {
		return ""
	}
	address := *j.web.address
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String()
}

func newWeb(j *Job, config Config) (*web, error) {
	if strings.TrimSpace(config.Token) != config.Token || strings.ContainsFunc(config.Token, unicode.IsControl) {
		return nil, errors.New("the token has a line end, or a space at one end, so no request could carry it")
	}
	for _, host := range config.Hosts {
		if host == "" || strings.ContainsAny(host, ":/* ") {
			return nil, fmt.Errorf("the host %q is not a DNS name; give the name alone, with no scheme, port or wildcard", host)
		}
	}
	w := &web{job: j, access: ui.Access{Token: config.Token, Hosts: slices.Clone(config.Hosts)}, log: config.Logger, reads: make(chan struct{}, maxReads)}
	w.cursors.run, w.scans.turn = rand.Text()[:8], make(chan struct{}, 1)
	if config.HTTP != "" {
		if err := w.listen(config.HTTP, config.Cluster != nil); err != nil {
			return nil, fmt.Errorf("cannot serve HTTP on %s: %w", config.HTTP, err)
		}
	}
	w.life, w.end = context.WithCancel(context.Background())
	return w, nil
}

// listen lets the workers of one machine take turns at a port, since any of them answers for all.
func (w *web) listen(address string, shared bool) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return errors.New(`give a host and a port, such as "localhost:8080", or ":8080"`)
	}
	// What is checked is the very address that is bound, whatever a name resolves to later.
	resolved, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return err
	}
	if !resolved.IP.IsLoopback() && w.access.Token == "" {
		return errors.New("other machines could read the job's data there; set a token, or listen on localhost")
	}
	switch w.listener, err = net.Listen("tcp", resolved.String()); {
	case err == nil:
		w.address = w.listener.Addr().(*net.TCPAddr)
	case shared && errors.Is(err, syscall.EADDRINUSE):
		w.address = resolved
	default:
		return fmt.Errorf("%w; choose another port, or port 0 for any free one", err)
	}
	if host != "" {
		w.access.Hosts = append(w.access.Hosts, host)
	}
	return nil
}

func (w *web) serve() {
	if w.address == nil {
		return
	}
	w.server = &http.Server{
		Handler: w.job.Handler(), MaxHeaderBytes: maxHeaderBytes, ErrorLog: slog.NewLogLogger(w.log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, WriteTimeout: 2 * requestTimeout, IdleTimeout: idleTimeout,
	}
	listener := w.listener
	w.log.Info(lo.Ternary(listener != nil, "serving HTTP", "the HTTP port is in use; this worker serves there once it is free"), "job", w.job.topology.name, "url", w.job.URL())
	w.background.Go(func() {
		for listener == nil {
			if !backoff.Sleep(w.life, time.Second) {
				return
			}
			listener, _ = net.Listen("tcp", w.address.String()) // it is still in use
		}
		if err := w.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			w.log.Error("the HTTP server has stopped", "job", w.job.topology.name, "cause", err)
		}
	})
}

// runningTasks returns nil between two epochs.
func (w *web) runningTasks() *core.Job {
	r := w.job.run.Load()
	if r == nil {
		return nil
	}
	return r.tasks
}

func (w *web) unguarded() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("/", ui.Follow(w.runningTasks, ui.Options{Extended: true}))
	mux.Handle("GET /metrics", w.job.metricsHandler())
	mux.Handle(drpc.Prefix, drpc.NewHandler(w.job, drpc.HandlerConfig{Hosts: w.access.Hosts}))
	mux.Handle("/api/job", w.route(w.status))
	mux.Handle("/api/tables", w.route(w.tables))
	mux.Handle("/api/tables/{name}", w.route(w.table, "limit", "cursor", "key", "null", "window", "top", "by", "search"))
	mux.Handle("/api/dead-letters", w.route(w.deadLetters, "limit"))
	return mux
}

func (w *web) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", w.access.Protect(w.unguarded()))
	mux.Handle("GET /healthz", w.probe(func(s Status) bool { return s.State != Failed }))
	mux.Handle("GET /readyz", w.probe(func(s Status) bool {
		return s.State == Finished || (s.State == Running || s.State == Inactive) && s.ready
	}))
	return mux
}

// probe answers anyone, so it says only yes or no.
func (w *web) probe(good func(Status) bool) http.HandlerFunc {
	return func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Cache-Control", "no-store")
		if w.life.Err() != nil || !good(w.job.Status()) {
			http.Error(out, "not ok", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(out, "ok")
	}
}

// tend samples the job, and ends the pins of cursors that nobody follows.
func (w *web) tend() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	w.history.last, w.history.at = w.job.Stats(), time.Now()
	for {
		select {
		case <-ticker.C:
			w.history.add(time.Now(), w.job.Status())
			w.cursors.trim(time.Now())
		case <-w.life.Done():
			return
		}
	}
}

func (w *web) close() {
	w.end()
	// This waits for a Handler call that is under way, and keeps a later one from starting anything.
	w.mount.Do(func() {
		w.handler = http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { w.fail(out, errJobClosed) })
	})
	if w.server != nil {
		grace, cancel := context.WithTimeout(context.Background(), closeGrace)
		defer cancel()
		if w.server.Shutdown(grace) != nil {
			_ = w.server.Close() // it fails only as the listener's Close does
		}
	}
	if w.listener != nil {
		_ = w.listener.Close() // a server that had begun has closed it already
	}
	w.background.Wait()
}
