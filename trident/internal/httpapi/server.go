// Package httpapi serves a job's tables, functions, metrics, probes and dashboard. docs/http.md describes the routes.
//
// It reads the job only through package job, so it is the same in one process and on a cluster.
package httpapi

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

	"github.com/galestream/gale/core/drpc"
	"github.com/galestream/gale/core/ui"
	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/trident/internal/job"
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

// Options has the fields of trident.Config that concern HTTP.
type Options struct {
	// Address is empty if only the handler is wanted.
	Address string
	Token   string
	Hosts   []string
	// OnCluster is set if other workers serve the same job. They may share the port, and follow each other's cursors.
	OnCluster bool
	Logger    *slog.Logger
}

// Server is a job's HTTP side, and its [job.Observer]. Nothing of it runs until it is served or its handler is asked for.
type Server struct {
	job    *job.Job
	access ui.Access
	log    *slog.Logger
	// These are nil without an address, and listener also while another worker has the port.
	address  *net.TCPAddr
	listener net.Listener
	server   *http.Server

	cursors cursors
	scans   scans
	letters letters
	history history
	metrics *metrics
	// reads has a slot for each read in progress of more than one row.
	reads chan struct{}

	mount   sync.Once
	handler http.Handler
	// life ends when the job is closed.
	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup
}

// New takes the port, if there is an address. The job may start after it, and must have before [Server.Serve].
func New(j *job.Job, options Options) (*Server, error) {
	if strings.TrimSpace(options.Token) != options.Token || strings.ContainsFunc(options.Token, unicode.IsControl) {
		return nil, errors.New("the token has a line end, or a space at one end, so no request could carry it")
	}
	for _, host := range options.Hosts {
		if host == "" || strings.ContainsAny(host, ":/* ") {
			return nil, fmt.Errorf("the host %q is not a DNS name; give the name alone, with no scheme, port or wildcard", host)
		}
	}
	s := &Server{job: j, log: options.Logger, reads: make(chan struct{}, maxReads)}
	s.access = ui.Access{Token: options.Token, Hosts: slices.Clone(options.Hosts)}
	s.metrics = newMetrics(j, &s.cursors)
	s.scans.turn = make(chan struct{}, 1)
	s.cursors.run = rand.Text()[:8]
	if options.OnCluster {
		s.cursors.run = "cluster"
	}
	if options.Address != "" {
		if err := s.listen(options.Address, options.OnCluster); err != nil {
			return nil, fmt.Errorf("cannot serve HTTP on %s: %w", options.Address, err)
		}
	}
	s.life, s.end = context.WithCancel(context.Background())
	return s, nil
}

// Handler returns all the routes, behind the checks of token and host.
func (s *Server) Handler() http.Handler {
	s.mount.Do(func() {
		s.handler = s.routes()
		s.background.Go(s.tend)
	})
	return s.handler
}

// URL returns where the job serves, or "" without an address.
func (s *Server) URL() string {
	if s.address == nil {
		return ""
	}
	address := *s.address
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String()
}

// Committed implements [job.Observer].
func (s *Server) Committed(c job.Commit) {
	s.metrics.observe(c)
	s.cursors.trim(time.Now())
}

// RunChanged implements [job.Observer].
func (s *Server) RunChanged() { s.cursors.clear() }

// listen lets the workers of one machine take turns at a port, since any of them answers for all.
func (s *Server) listen(address string, shared bool) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return errors.New(`give a host and a port, such as "localhost:8080", or ":8080"`)
	}
	// What is checked is the very address that is bound, whatever a name resolves to later.
	resolved, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return err
	}
	if !resolved.IP.IsLoopback() && s.access.Token == "" {
		return errors.New("other machines could read the job's data there; set a token, or listen on localhost")
	}
	s.listener, err = net.Listen("tcp", resolved.String())
	switch {
	case err == nil:
		s.address = s.listener.Addr().(*net.TCPAddr)
	case shared && errors.Is(err, syscall.EADDRINUSE):
		s.address = resolved
	default:
		return fmt.Errorf("%w; choose another port, or port 0 for any free one", err)
	}
	if host != "" {
		s.access.Hosts = append(s.access.Hosts, host)
	}
	return nil
}

// Serve begins to answer at the address, if there is one.
func (s *Server) Serve() {
	if s.address == nil {
		return
	}
	s.server = &http.Server{
		Handler: s.Handler(), MaxHeaderBytes: maxHeaderBytes, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, WriteTimeout: 2 * requestTimeout, IdleTimeout: idleTimeout,
	}
	listener := s.listener
	message := "serving HTTP"
	if listener == nil {
		message = "the HTTP port is in use; this worker serves there once it is free"
	}
	s.log.Info(message, "job", s.job.Name(), "url", s.URL())
	s.background.Go(func() {
		for listener == nil {
			if !backoff.Sleep(s.life, time.Second) {
				return
			}
			listener, _ = net.Listen("tcp", s.address.String()) // it is still in use
		}
		if err := s.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the HTTP server has stopped", "job", s.job.Name(), "cause", err)
		}
	})
}

func (s *Server) unguarded() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("/", ui.Follow(s.job.Tasks, ui.Options{Extended: true}))
	mux.Handle("GET /metrics", s.metrics.handler())
	mux.Handle(drpc.Prefix, drpc.NewHandler(s, drpc.HandlerConfig{Hosts: s.access.Hosts}))
	mux.Handle("/api/job", s.route(s.status))
	mux.Handle("/api/tables", s.route(s.tables))
	mux.Handle("/api/tables/{name}", s.route(s.table, "limit", "cursor", "key", "null", "window", "top", "by", "search"))
	mux.Handle("/api/dead-letters", s.route(s.deadLetters, "limit"))
	return mux
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", s.access.Protect(s.unguarded()))
	mux.Handle("GET /healthz", s.probe(healthy))
	mux.Handle("GET /readyz", s.probe(ready))
	return mux
}

func healthy(status job.Status) bool { return status.State != job.Failed }

func ready(status job.Status) bool {
	working := status.State == job.Running || status.State == job.Inactive
	return working && status.Opened || status.State == job.Finished
}

// probe answers anyone, so it says only yes or no.
func (s *Server) probe(good func(job.Status) bool) http.HandlerFunc {
	return func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Cache-Control", "no-store")
		if s.life.Err() != nil || !good(s.job.Status()) {
			http.Error(out, "not ok", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(out, "ok")
	}
}

// tend samples the job, and ends the pins of cursors that nobody follows.
func (s *Server) tend() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	s.history.last = s.job.Stats()
	s.history.at = time.Now()
	for {
		select {
		case <-ticker.C:
			s.history.add(time.Now(), s.job.Status())
			s.cursors.trim(time.Now())
		case <-s.life.Done():
			return
		}
	}
}

// Close lets the answers that are under way finish, and lets go of the port.
func (s *Server) Close() {
	s.end()
	// This waits for a Handler call that is under way, and keeps a later one from starting anything.
	s.mount.Do(func() {
		s.handler = http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { s.fail(out, errJobClosed) })
	})
	if s.server != nil {
		grace, cancel := context.WithTimeout(context.Background(), closeGrace)
		defer cancel()
		if s.server.Shutdown(grace) != nil {
			_ = s.server.Close() // it fails only as the listener's Close does
		}
	}
	if s.listener != nil {
		_ = s.listener.Close() // a server that had begun has closed it already
	}
	s.background.Wait()
}
