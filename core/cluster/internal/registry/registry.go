package registry

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/galestream/gale/core/cluster/internal/bucket"
	"github.com/galestream/gale/core/cluster/internal/credentials"
	"github.com/galestream/gale/core/cluster/internal/settings"
	"github.com/galestream/gale/core/provider"
)

// A Registry is a connection to a cluster's etcd and blob store. Unless they say
// otherwise, its calls wait out outages of etcd for as long as their context lasts.
type Registry struct {
	// Config is resolved.
	Config settings.Config
	Etcd   *clientv3.Client

	store, blobs bucket.Bucket
	// written counts the bytes of history since the last compaction, and full says that there are enough.
	written atomic.Int64
	full    chan struct{}
	// warned is set while the log's last word is that Gale does not compact.
	warned atomic.Bool
}

// Open connects, and fails with the cause if etcd does not answer within the
// connect timeout. It writes nothing. The options are added to those for dialing etcd.
func Open(ctx context.Context, config settings.Config, options ...grpc.DialOption) (_ *Registry, err error) {
	r := &Registry{full: make(chan struct{}, 1)}
	if r.Config, err = config.Resolve(); err != nil {
		return nil, err
	}
	if err := settings.CheckSecrecy(r.Config); err != nil {
		return nil, err
	}
	if r.store, err = bucket.Open(ctx, r.Config.Blobs, r.Config.BlobTimeout); err != nil {
		return nil, err
	}
	// No root has a dot, so one root's blobs never lie inside another's.
	r.blobs = r.store.Under(foldCase(strings.ReplaceAll(r.Config.Etcd.Root[1:], "/", ".")))
	if err := r.connect(ctx, options); err != nil {
		return nil, errors.Join(fmt.Errorf("connect to etcd at %s: %w", strings.Join(r.Config.Etcd.Endpoints, ", "), err), r.store.Close())
	}
	return r, nil
}

// Close ends the connections.
func (r *Registry) Close() error {
	_ = r.Etcd.Close() // it reports its own cancellation
	return r.store.Close()
}

// Binaries returns where programs are kept.
func (r *Registry) Binaries() provider.Blobs { return r.blobs.Under("binaries") }

func (r *Registry) connect(ctx context.Context, options []grpc.DialOption) (err error) {
	e := r.Config.Etcd
	// The client outlives ctx, but a login inside New must not.
	life, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, abort)()
	config := clientv3.Config{
		Context: life, Endpoints: e.Endpoints, Username: e.User, DialTimeout: e.ConnectTimeout, Logger: zap.NewNop(),
		// gRPC pings no more often than this.
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: e.SessionTimeout,
		// Retry repeats calls, and keeps the cause that the client's own retries would hide.
		MaxUnaryRetries: 2,
		// By default, gRPC comes to wait two minutes between attempts.
		DialOptions: append([]grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 10 * time.Second,
		})}, options...),
	}
	if config.TLS, err = etcdTLS(r.Config); err != nil {
		return err
	}
	if e.PasswordFile != "" {
		password, err := os.ReadFile(e.PasswordFile)
		if err != nil {
			return err
		}
		config.Password = string(bytes.TrimRight(password, "\r\n"))
	}
	if r.Etcd, err = clientv3.New(config); err != nil {
		return err
	}
	if err := r.probe(ctx); err != nil {
		_ = r.Etcd.Close()
		return err
	}
	return nil
}

func etcdTLS(c settings.Config) (*tls.Config, error) {
	ca := c.Etcd.CA
	cert := c.Etcd.Cert
	key := c.Etcd.Key
	if !strings.HasPrefix(c.Etcd.Endpoints[0], "https:") {
		return nil, nil
	}
	if ca == "" && cert == "" && c.Credentials != "" {
		in := func(name string) string { return filepath.Join(c.Credentials, name) }
		ca = in(credentials.CAFile)
		cert = in(credentials.CertFile)
		key = in(credentials.KeyFile)
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca != "" {
		text, err := os.ReadFile(ca)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s holds no PEM certificate", ca)
		}
	}
	if cert != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", cert, key, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// foldCase spells a name so that file systems that ignore case keep it apart from others.
func foldCase(name string) string {
	var folded strings.Builder
	for _, letter := range name {
		if 'A' <= letter && letter <= 'Z' {
			folded.WriteByte('!')
			letter += 'a' - 'A'
		}
		folded.WriteRune(letter)
	}
	return folded.String()
}
