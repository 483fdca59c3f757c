package cluster

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/core/cluster/internal/credentials"
	"github.com/galestream/gale/core/cluster/internal/mesh"
	"github.com/galestream/gale/core/cluster/internal/settings"
)

// ports are a worker's two servers. Both admit only holders of the credentials.
type ports struct {
	links                    *mesh.Server
	web                      *http.Server
	linksAddress, webAddress string

	routes  atomic.Pointer[http.Handler]
	serving sync.WaitGroup
}

func openPorts(config Config, name string, keys credentials.Set) (*ports, error) {
	server, err := keys.Server()
	if err != nil {
		return nil, fmt.Errorf("the cluster's credentials: %w", err)
	}
	client, err := keys.Client()
	if err != nil {
		return nil, err
	}
	p := new(ports)
	var links, web net.Listener
	if links, p.linksAddress, err = config.Listen(config.Worker.Listen, config.Worker.Advertise); err != nil {
		return nil, fmt.Errorf("open the port for links, which worker.listen or GALE_LISTEN sets: %w", err)
	}
	if web, p.webAddress, err = config.Listen(nextPort(config.Worker.Listen), nextPort(config.Worker.Advertise)); err != nil {
		return nil, errors.Join(fmt.Errorf("open the port for HTTP, which follows that of worker.listen or GALE_LISTEN: %w", err), links.Close())
	}
	p.links = mesh.Serve(links, name, server, client, config.Etcd.SessionTimeout)
	p.serveWeb(web, server)
	return p, nil
}

// nextPort takes an address that has been checked.
func nextPort(address string) string {
	host, port, _ := settings.SplitAddress(address)
	if port == 0 {
		return address
	}
	return net.JoinHostPort(host, strconv.Itoa(port+1))
}

func (p *ports) serveWeb(listener net.Listener, security *tls.Config) {
	p.web = &http.Server{
		Handler: p, TLSConfig: security.Clone(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		// Every probe of the port fails a handshake.
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	p.serving.Go(func() {
		if err := p.web.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("the worker has stopped serving HTTP", "error", err)
		}
	})
}

func (p *ports) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if routes := p.routes.Load(); routes != nil {
		(*routes).ServeHTTP(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusServiceUnavailable)
	_, _ = io.WriteString(w, `{"error":"the worker has not started its topology yet; try again"}`+"\n") // the client has gone
}

func (p *ports) Close() error {
	defer p.serving.Wait()
	p.links.Close()
	return p.web.Close()
}
