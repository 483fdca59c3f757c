package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/galestream/gale/core/cluster/internal/credentials"
)

type etcd struct {
	*embed.Etcd
	level zap.AtomicLevel
}

func startEtcd(ctx context.Context, f folder, p ports, log io.Writer) (e etcd, err error) {
	c := embed.NewConfig()
	c.Dir = f.in(etcdDir)
	c.ListenClientUrls = []url.URL{{Scheme: "https", Host: loopback(p.Etcd)}}
	c.ListenPeerUrls = []url.URL{{Scheme: "https", Host: loopback(p.Peer)}}
	c.AdvertiseClientUrls = c.ListenClientUrls
	c.AdvertisePeerUrls = c.ListenPeerUrls
	c.InitialCluster = c.InitialClusterFromName(c.Name)
	c.ClientTLSInfo = transport.TLSInfo{
		TrustedCAFile:  f.in(credentialsDir, credentials.CAFile),
		CertFile:       f.in(credentialsDir, credentials.CertFile),
		KeyFile:        f.in(credentialsDir, credentials.KeyFile),
		ClientCertAuth: true,
	}
	c.PeerTLSInfo = c.ClientTLSInfo
	c.TlsMinVersion = "TLS1.3"
	c.EnableGRPCGateway = false
	// Workers compact too, but leases and daemons also write while there is no worker.
	c.AutoCompactionMode = embed.CompactorModePeriodic
	c.AutoCompactionRetention = "5m"
	e.level = zap.NewAtomicLevelAt(zap.ErrorLevel)
	encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(zapcore.NewCore(encoder, zapcore.AddSync(&prefixed{to: log, prefix: "etcd"}), e.level)))

	if e.Etcd, err = embed.StartEtcd(c); err != nil {
		return e, fmt.Errorf("start etcd in %s: %w", c.Dir, err)
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	select {
	case <-e.Server.ReadyNotify():
		return e, nil
	case <-ctx.Done():
		e.Server.Stop()
		e.stop()
		return e, fmt.Errorf("start etcd in %s: %w", c.Dir, ctx.Err())
	}
}

// wait returns the cause if etcd ends before ctx does.
func (e etcd) wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-e.Err():
		return fmt.Errorf("etcd has failed: %w", err)
	case <-e.Server.StopNotify():
		return errors.New("etcd has stopped by itself")
	}
}

func (e etcd) stop() {
	e.level.SetLevel(zap.DPanicLevel) // it logs the closing of its listeners as errors
	e.Close()
}
