package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/sasl"

	"github.com/galestream/gale/coordinator"
)

const (
	clientID       = "gale"
	dialTimeout    = 10 * time.Second
	requestTimeout = 30 * time.Second
	// stagger is how long one broker may stay silent before the next is asked too.
	stagger = 500 * time.Millisecond
)

// Config says how to reach a cluster.
type Config struct {
	// Seeds has the host:port of at least one broker.
	Seeds []string
	TLS   *tls.Config
	SASL  sasl.Mechanism
}

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	config Config

	mu sync.Mutex
	// links is nil once the client is closed.
	links map[string]*link
	// brokers has the last known members, the one that last answered first, so
	// that the cluster can be reached when every seed is down.
	brokers []string
}

// New returns a client. It connects when first used.
func New(config Config) *Client {
	return &Client{config: config, links: map[string]*link{}}
}

// Close ends every connection, and fails the requests in flight.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.links {
		l.close(net.ErrClosed)
	}
	c.links = nil
}

// Send sends one of kafka-go's requests to the broker at addr, as it is: it is
// neither split, nor routed, nor answered from a cache.
func Send[Response protocol.Message](ctx context.Context, c *Client, addr string, request protocol.Message) (Response, error) {
	return call(ctx, c, addr, encoded[Response](request))
}

// askAny sends a request that any broker can answer.
func askAny[Response protocol.Message](ctx context.Context, c *Client, request protocol.Message) (Response, error) {
	return First(ctx, c.candidates(), func(ctx context.Context, addr string) (Response, error) {
		return Send[Response](ctx, c, addr, request)
	})
}

func encoded[Response protocol.Message](request protocol.Message) func(*protocol.Conn) (Response, error) {
	return func(conn *protocol.Conn) (Response, error) {
		message, err := conn.RoundTrip(request)
		response, _ := message.(Response)
		return response, err
	}
}

// call runs talk on a connection to addr. If ctx ends first, talk may still be
// running, so it must not write to anything that the caller owns.
func call[T any](ctx context.Context, c *Client, addr string, talk func(*protocol.Conn) (T, error)) (T, error) {
	var none T
	l := c.link(addr)
	if l == nil {
		return none, net.ErrClosed
	}
	result, err := l.call(ctx, exchange[T](talk))
	if err == nil {
		return result.(answer[T]).value, nil
	}
	// The link's other connections are likely to be as dead as this one.
	if !errors.Is(ctx.Err(), context.Canceled) {
		c.drop(l, err)
	}
	return none, fmt.Errorf("broker %s: %w", addr, err)
}

func (c *Client) link(addr string) *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.links != nil && c.links[addr] == nil {
		c.links[addr] = newLink(addr, c.config)
	}
	return c.links[addr]
}

func (c *Client) drop(l *link, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.links[l.addr] == l {
		delete(c.links, l.addr)
	}
	l.close(cause)
}

// candidates returns the brokers that may answer a question about the cluster.
func (c *Client) candidates() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return lo.Uniq(slices.Concat(c.brokers, c.config.Seeds))
}

// First asks the brokers in order, without waiting long for any, and returns
// the first answer or permanent error. If all fail, the error is the first
// broker's. There must be at least one.
func First[T any](ctx context.Context, addrs []string, ask func(ctx context.Context, addr string) (T, error)) (T, error) {
	type outcome struct {
		index int
		value T
		err   error
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	outcomes := make(chan outcome, len(addrs))
	var first outcome
	for asked, failed := 0, 0; failed < len(addrs); {
		if index := asked; index < len(addrs) {
			asking.Go(func() {
				value, err := ask(ctx, addrs[index])
				outcomes <- outcome{index, value, err}
			})
			asked++
		}
		select {
		case <-time.After(stagger):
		case o := <-outcomes:
			if o.err == nil || coordinator.IsPermanent(o.err) {
				return o.value, o.err
			}
			if failed++; o.index == 0 {
				first = o
			}
		}
	}
	if len(addrs) > 1 {
		first.err = fmt.Errorf("none of %d brokers answered; %w", len(addrs), first.err)
	}
	return first.value, first.err
}

// exchange is a request that Transport knows nothing about. It therefore goes to
// the address that was dialled, and gets the connection to itself.
type exchange[T any] func(*protocol.Conn) (T, error)

func (exchange[T]) ApiKey() protocol.ApiKey                 { return protocol.ApiVersions }
func (exchange[T]) Required(map[protocol.ApiKey]int16) bool { return true }

func (e exchange[T]) RawExchange(conn io.ReadWriter) (protocol.Message, error) {
	value, err := e(conn.(*protocol.Conn))
	return answer[T]{value}, err
}

type answer[T any] struct{ value T }

func (answer[T]) ApiKey() protocol.ApiKey { return protocol.ApiVersions }
