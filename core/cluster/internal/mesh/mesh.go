package mesh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/galestream/gale/core/provider"
)

const maxMessage int64 = 2 << 30

// Epoch is what a mesh needs to know of one.
type Epoch struct {
	Number uint64
	// Token tells it from an epoch of the same name and number on another cluster.
	Token string
	Self  int
	// Addresses has each worker's host:port.
	Addresses []string
}

// Handler serves one link.
type Handler = func(ctx context.Context, from int, link provider.Link) error

// A Mesh is one worker's links in one epoch. It has a connection to each worker that it has dialed.
type Mesh struct {
	ctx    context.Context
	server *Server
	epoch  Epoch

	mu       sync.Mutex
	peers    []*grpc.ClientConn
	handlers map[string]Handler
	handled  chan struct{} // closed when handlers changes
}

// Enter begins an epoch, which lasts as long as ctx. Its cause must wrap [provider.ErrEpochEnded].
func (s *Server) Enter(ctx context.Context, epoch Epoch) *Mesh {
	m := &Mesh{
		ctx: ctx, server: s, epoch: epoch, peers: make([]*grpc.ClientConn, len(epoch.Addresses)),
		handlers: map[string]Handler{}, handled: make(chan struct{}),
	}
	s.running.Go(func() {
		<-ctx.Done()
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, peer := range m.peers {
			if peer != nil {
				_ = peer.Close() // it fails only when repeated
			}
		}
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.entered)
	s.current = m
	s.entered = make(chan struct{})
	return m
}

// Handle has serve called, on a goroutine of its own, for each link to a service.
func (m *Mesh) Handle(service string, serve Handler) {
	m.mu.Lock()
	defer m.mu.Unlock()
	close(m.handled)
	m.handlers[service], m.handled = serve, make(chan struct{})
}

// serve waits for the service's handler, and runs it.
func (m *Mesh) serve(ctx context.Context, service string, from int, link provider.Link) error {
	for ctx.Err() == nil {
		m.mu.Lock()
		handler := m.handlers[service]
		handled := m.handled
		m.mu.Unlock()
		if handler != nil {
			return handler(ctx, from, link)
		}
		select {
		case <-handled:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// Dial opens a link. Once there is a connection, it waits for no answer.
func (m *Mesh) Dial(ctx context.Context, worker int, service string) (provider.Link, error) {
	if worker < 0 || worker >= len(m.peers) {
		return nil, fmt.Errorf("there is no worker %d among the epoch's %d", worker, len(m.peers))
	}
	link := &dialed{mesh: m, ctx: ctx, worker: worker}
	if err := link.interrupted(); err != nil {
		return nil, err
	}
	if worker == m.epoch.Self {
		return m.dialSelf(ctx, service), nil
	}
	peer, err := m.peer(worker)
	if err == nil {
		link.stream, err = peer.NewStream(metadata.NewOutgoingContext(ctx, metadata.Pairs(
			topologyKey, m.server.topology, epochKey, strconv.FormatUint(m.epoch.Number, 10), tokenKey, m.epoch.Token,
			fromKey, strconv.Itoa(m.epoch.Self), toKey, strconv.Itoa(worker), serviceKey, service,
		)), &linkStream, method)
	}
	if err != nil {
		return nil, link.explain(err)
	}
	return link, nil
}

func (m *Mesh) peer(worker int) (_ *grpc.ClientConn, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.ctx.Err() != nil:
		return nil, m.ctx.Err()
	case m.epoch.Addresses[worker] == "":
		return nil, errors.New("it has gone")
	case m.peers[worker] == nil:
		m.peers[worker], err = grpc.NewClient("passthrough:///"+m.epoch.Addresses[worker], m.server.dialing...)
	}
	return m.peers[worker], err
}

func errDropped(worker int) error {
	return fmt.Errorf("%w: worker %d has dropped a link", provider.ErrEpochEnded, worker)
}

func checkSend(ctx context.Context, message []byte) error {
	if int64(len(message)) > maxMessage {
		return fmt.Errorf("a message of %d bytes is over a link's limit of 2 GiB", len(message))
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return nil
}

// dialed is the dialer's end of a link to another worker. The epoch's end reaches it by closing the connection.
type dialed struct {
	mesh   *Mesh
	ctx    context.Context
	worker int
	stream grpc.ClientStream

	receiving sync.Mutex
	// unread is what Send had to get past to learn why the link is over.
	unread [][]byte
	over   error
}

func (d *dialed) Send(message []byte) error {
	if err := checkSend(d.mesh.ctx, message); err != nil {
		return err
	}
	if err := d.stream.SendMsg(message); err == nil {
		return nil
	}
	// gRPC tells only the receiver why a stream has ended. Nothing blocks on one that has.
	d.receiving.Lock()
	defer d.receiving.Unlock()
	for d.over == nil {
		message := d.receive()
		if d.over == nil {
			d.unread = append(d.unread, message)
		}
	}
	return d.over
}

func (d *dialed) Recv() (message []byte, _ error) {
	d.receiving.Lock()
	defer d.receiving.Unlock()
	if len(d.unread) > 0 {
		message = d.unread[0]
		d.unread = d.unread[1:]
		return message, nil
	}
	if d.over == nil {
		message = d.receive()
	}
	return message, d.over
}

func (d *dialed) receive() (message []byte) {
	if err := d.stream.RecvMsg(&message); err != nil {
		d.over = d.explain(err)
	}
	return message
}

func (d *dialed) interrupted() error {
	if d.mesh.ctx.Err() != nil {
		return context.Cause(d.mesh.ctx)
	}
	return d.ctx.Err()
}

func (d *dialed) explain(err error) error {
	answer := status.Convert(err)
	switch {
	case errors.Is(err, io.EOF):
		return io.EOF
	case answer.Code() == handlerFailed:
		return errors.New(answer.Message())
	}
	if cause := d.interrupted(); cause != nil {
		return cause
	}
	// The other side has the deadline too, and may act on it before this side's timer does.
	if deadline, ok := d.ctx.Deadline(); ok && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return fmt.Errorf("%w: the link to worker %d at %s broke: %s", provider.ErrEpochEnded, d.worker, d.mesh.epoch.Addresses[d.worker], answer.Message())
}
