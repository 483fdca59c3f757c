package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"
	"github.com/segmentio/kafka-go/protocol/metadata"

	"github.com/galestream/gale/coordinator"
)

// link is the pool of connections to one broker. Each broker has a Transport of
// its own, because a shared one routes by metadata that it will not refresh
// after an error, and asks only the seeds for it.
type link struct {
	addr      string
	config    Config
	transport *kafkago.Transport
	life      context.Context
	end       context.CancelCauseFunc
	// stage is the furthest that any connection has come.
	stage atomic.Int32
}

// The stages of a link. A broker that dislikes a client mostly just hangs up,
// and only the stage says why.
const (
	dialling int32 = iota
	connected
	secured
	greeted
	ready
)

func newLink(addr string, config Config) *link {
	l := &link{addr: addr, config: config}
	l.life, l.end = context.WithCancelCause(context.Background())
	l.transport = &kafkago.Transport{
		Dial:        l.dial,
		DialTimeout: dialTimeout,
		ClientID:    clientID,
		SASL:        config.SASL,
		Context:     l.life,
		// Transport's own view of the cluster goes unused, so it is kept cheap.
		MetadataTopics: []string{},
		MetadataTTL:    time.Hour,
	}
	return l
}

// close fails the requests in flight with cause.
func (l *link) close(cause error) {
	l.end(cause)
	l.transport.CloseIdleConnections()
}

func (l *link) call(ctx context.Context, request protocol.Message) (response protocol.Message, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	defer context.AfterFunc(l.life, cancel)()
	defer func() {
		if cause := context.Cause(l.life); cause != nil {
			l.close(cause) // a request that races with close makes Transport start a new pool
			if err != nil {
				err = cause
			}
		}
	}()
	if l.stage.Load() < ready {
		if err := l.open(ctx); err != nil {
			return nil, l.explain(err)
		}
	}
	response, err = l.transport.RoundTrip(ctx, kafkago.TCP(l.addr), request)
	return response, l.explain(err)
}

// open waits for the first login, and checks that the broker is recent enough.
func (l *link) open(ctx context.Context) error {
	// Transport answers this with the outcome of its own first connection.
	if _, err := l.transport.RoundTrip(ctx, kafkago.TCP(l.addr), &metadata.Request{}); err != nil {
		return err
	}
	response, err := l.transport.RoundTrip(ctx, kafkago.TCP(l.addr), &apiversions.Request{})
	if err != nil {
		return err
	}
	for _, need := range []api{fetchAPI, metadataAPI} {
		if !slices.ContainsFunc(response.(*apiversions.Response).ApiKeys, need.offered) {
			return coordinator.Permanent(fmt.Errorf("it lacks version %d of the %v request; Gale needs Kafka 3.1 or later", need.version, need.key))
		}
	}
	l.reach(ready)
	return nil
}

func (l *link) reach(stage int32) {
	for old := l.stage.Load(); old < stage && !l.stage.CompareAndSwap(old, stage); {
		old = l.stage.Load()
	}
}

func (l *link) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	tcp, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	l.reach(connected)
	// Transport would let a long poll run on after it has been closed.
	c := &conn{Conn: tcp, link: l, detach: context.AfterFunc(l.life, func() { _ = tcp.Close() })}
	if l.config.TLS != nil {
		config := l.config.TLS.Clone()
		if config.ServerName == "" {
			config.ServerName, _, _ = net.SplitHostPort(addr)
		}
		secure := tls.Client(tcp, config)
		c.Conn = secure
		if err := secure.HandshakeContext(ctx); err != nil {
			_ = c.Close()
			return nil, err
		}
	}
	l.reach(secured)
	return c, nil
}

// conn looks at the first byte that the peer sends. kafka-go would take another
// protocol's greeting for a length, and allocate gigabytes.
type conn struct {
	net.Conn
	link    *link
	detach  func() bool
	greeted bool
	// stranger is the verdict on another protocol. kafka-go reads on after an error.
	stranger error
}

func (c *conn) Read(p []byte) (int, error) {
	if c.stranger != nil {
		return 0, c.stranger
	}
	n, err := c.Conn.Read(p)
	if n == 0 || c.greeted {
		return n, err
	}
	const tlsAlert = 21
	switch p[0] {
	case 0: // the high byte of a short response's length
		c.greeted = true
		c.link.reach(greeted)
		return n, err
	case tlsAlert:
		c.stranger = coordinator.Permanent(errors.New("it expects TLS; turn TLS on, or use a plain port"))
	default:
		c.stranger = errors.New("it does not answer like Kafka; check the port")
	}
	return 0, c.stranger
}

func (c *conn) Close() error {
	c.detach()
	return c.Conn.Close()
}
