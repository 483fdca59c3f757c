package mesh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/galestream/gale/core/cluster/internal/credentials"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/test/testenv"
)

func TestMain(m *testing.M) {
	testenv.Prepare()
	goleak.VerifyTestMain(m)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A cable is a listener whose connections can fall silent.
type cable struct {
	net.Listener
	cut      atomic.Bool
	accepted atomic.Int32
}

type cableConn struct {
	net.Conn
	cable *cable
}

func (c *cable) Accept() (net.Conn, error) {
	conn, err := c.Listener.Accept()
	c.accepted.Add(1)
	return cableConn{conn, c}, err
}

func (c cableConn) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || !c.cable.cut.Load() {
			return n, err
		}
	}
}

func (c cableConn) Write(p []byte) (int, error) {
	if c.cable.cut.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

type pair struct {
	testing.TB
	servers   [2]*Server
	cables    [2]*cable
	addresses []string
}

func newPair(t testing.TB, timeouts [2]time.Duration) *pair {
	keys, err := credentials.New()
	must(t, err)
	server, _ := keys.Server()
	client, _ := keys.Client()
	p := &pair{TB: t}
	for i := range p.servers {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		p.cables[i], p.addresses = &cable{Listener: listener}, append(p.addresses, listener.Addr().String())
		p.servers[i] = Serve(p.cables[i], "words", server, client, timeouts[i])
		t.Cleanup(p.servers[i].Close)
	}
	return p
}

var patient = [2]time.Duration{time.Minute, time.Minute}

func (p *pair) enter(worker int, epoch uint64) (*Mesh, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	end := func() { cancel(provider.ErrEpochEnded) }
	p.Cleanup(end)
	return p.servers[worker].Enter(ctx, Epoch{Number: epoch, Token: fmt.Sprint(epoch), Self: worker, Addresses: p.addresses}), end
}

func dial(t testing.TB, m *Mesh, worker int, service string) provider.Link {
	t.Helper()
	link, err := m.Dial(t.Context(), worker, service)
	must(t, err)
	return link
}

func echo(_ context.Context, _ int, link provider.Link) error {
	for {
		message, err := link.Recv()
		if err == nil {
			err = link.Send(message)
		}
		if err != nil {
			return err
		}
	}
}

// bothWays runs a test from worker 0 to itself, and to another.
func bothWays(t *testing.T, test func(t *testing.T, near, far *Mesh, to int, endFar func())) {
	for to, name := range []string{"self", "other"} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, patient)
			near, end := p.enter(0, 1)
			far := near
			if to == 1 {
				far, end = p.enter(1, 1)
			}
			test(t, near, far, to, end)
		})
	}
}

func TestMessagesArriveInOrderPastALinkThatIsNotRead(t *testing.T) {
	bothWays(t, func(t *testing.T, near, far *Mesh, to int, endFar func()) {
		stuck, sent, blocked := dial(t, near, to, "no handler"), atomic.Int64{}, make(chan error, 1)
		go func() {
			var err error
			for ; err == nil; sent.Add(1) {
				err = stuck.Send(make([]byte, 1<<20))
			}
			blocked <- err
		}()

		link := dial(t, near, to, "écho")
		sizes := []int{0, 1, 40 << 20, 3, 1 << 20, 0}
		must(t, link.Send(nil))
		far.Handle("écho", echo)
		go func() {
			for i, size := range sizes[1:] {
				_ = link.Send(bytes.Repeat([]byte{byte(i + 1)}, size))
			}
		}()
		for i, size := range sizes {
			if got, err := link.Recv(); err != nil || !bytes.Equal(got, bytes.Repeat([]byte{byte(i)}, size)) {
				t.Fatalf("message %d has %d bytes: %v", i, len(got), err)
			}
		}
		endFar()
		if err := <-blocked; !errors.Is(err, provider.ErrEpochEnded) || sent.Load() > 8 {
			t.Errorf("the link that is not read took %d MiB, and gave %v", sent.Load(), err)
		}
	})
}

func TestTheHandlersResultFollowsItsMessages(t *testing.T) {
	bothWays(t, func(t *testing.T, near, far *Mesh, to int, _ func()) {
		for _, result := range []error{nil, fmt.Errorf("no row for ключ: %w", context.Canceled)} {
			far.Handle("once", func(_ context.Context, from int, link provider.Link) error {
				return errors.Join(link.Send([]byte{byte(from + 5)}), result)
			})
			link := dial(t, near, to, "once")
			var sendErr error
			for sendErr == nil {
				sendErr = link.Send(make([]byte, 1<<10))
			}
			if message, err := link.Recv(); err != nil || !bytes.Equal(message, []byte{5}) {
				t.Error(message, err)
			}
			_, recvErr := link.Recv()
			for _, err := range []error{sendErr, recvErr} {
				if result == nil && !errors.Is(err, io.EOF) || result != nil && (fmt.Sprint(err) != result.Error() || errors.Is(err, context.Canceled)) {
					t.Errorf("%v came as %v", result, err)
				}
			}
		}
	})
}

func TestEitherEndInterruptsBoth(t *testing.T) {
	bothWays(t, func(t *testing.T, near, far *Mesh, to int, endFar func()) {
		results := make(chan error)
		far.Handle("echo", func(ctx context.Context, from int, link provider.Link) error {
			err := echo(ctx, from, link)
			<-ctx.Done()
			results <- err
			return nil
		})
		for _, want := range []error{context.Canceled, provider.ErrEpochEnded} {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			link, err := near.Dial(ctx, to, "echo")
			must(t, errors.Join(err, link.Send(nil)))
			_, err = link.Recv()
			must(t, err)
			map[error]func(){context.Canceled: cancel, provider.ErrEpochEnded: endFar}[want]()
			_, err = link.Recv()
			if handlers := <-results; !errors.Is(err, want) || !errors.Is(handlers, provider.ErrEpochEnded) {
				t.Errorf("the dialer got %v, and the handler %v", err, handlers)
			}
		}
	})
}

func TestLinksStayWithinTheirEpochAndShareAConnection(t *testing.T) {
	p := newPair(t, patient)
	refused := func(m *Mesh, want string) {
		t.Helper()
		if _, err := dial(t, m, 1, "echo").Recv(); !errors.Is(err, provider.ErrEpochEnded) || !strings.Contains(err.Error(), want) {
			t.Error(err)
		}
	}
	stale, _ := p.enter(0, 1)
	near, _ := p.enter(0, 2)
	var early []provider.Link
	for range 200 {
		early = append(early, dial(t, near, 1, "echo"))
	}
	far, _ := p.enter(1, 2)
	far.Handle("echo", echo)
	for _, link := range early {
		must(t, link.Send(nil))
		_, err := link.Recv()
		must(t, err)
	}
	if n := p.cables[1].accepted.Load(); n != 1 {
		t.Error(n, "connections")
	}
	refused(stale, "another epoch")
	p.servers[0].topology = "other"
	refused(near, "a worker of words")
}

func TestASilentPartitionBreaksLinks(t *testing.T) {
	for side, name := range []string{"dialer", "handler"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			timeouts := [2]time.Duration{time.Hour, time.Hour}
			timeouts[side] = 2 * time.Second
			p := newPair(t, timeouts)
			near, _ := p.enter(0, 1)
			far, _ := p.enter(1, 1)
			broken := make(chan error, 1)
			far.Handle("cut", func(_ context.Context, _ int, link provider.Link) error {
				p.cables[1].cut.Store(true)
				_, err := link.Recv()
				broken <- err
				return err
			})
			link := dial(t, near, 1, "cut")
			var err error
			if side == 0 {
				_, err = link.Recv()
			} else {
				err = <-broken
			}
			if !errors.Is(err, provider.ErrEpochEnded) {
				t.Error(err)
			}
		})
	}
}

func BenchmarkLink(b *testing.B) {
	p := newPair(b, patient)
	near, _ := p.enter(0, 1)
	far, _ := p.enter(1, 1)
	far.Handle("echo", echo)
	far.Handle("sink", func(_ context.Context, _ int, link provider.Link) error {
		for {
			if _, err := link.Recv(); err != nil {
				return err
			}
		}
	})
	b.Run("dial and round trip", func(b *testing.B) {
		for b.Loop() {
			ctx, cancel := context.WithCancel(b.Context())
			link, err := near.Dial(ctx, 1, "echo")
			must(b, errors.Join(err, link.Send(nil)))
			_, err = link.Recv()
			cancel()
			must(b, err)
		}
	})
	for _, size := range []int{4 << 10, 4 << 20} {
		b.Run(fmt.Sprint(size, " bytes"), func(b *testing.B) {
			link, message := dial(b, near, 1, "sink"), make([]byte, size)
			b.SetBytes(int64(size))
			for b.Loop() {
				must(b, link.Send(message))
			}
		})
	}
}
