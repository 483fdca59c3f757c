// Package mesh carries the links between an epoch's workers, as gRPC streams of raw bytes.
package mesh

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const (
	// linkWindow is how much a link holds unread. gRPC widens it for a larger message that is being read.
	linkWindow = 4 << 20
	// The connection's window is refilled whether links are read or not, so it holds none back.
	connectionWindow = 16 << 20
	bufferSize       = 128 << 10
	// pingEvery is the least that gRPC allows a client.
	pingEvery = 10 * time.Second

	method = "/gale.v1.Links/Link"
	// handlerFailed is the status of a handler's own error. gRPC never gives it by itself.
	handlerFailed = codes.Aborted
	// maxErrorText keeps a handler's error within the limit on trailers, once it is escaped.
	maxErrorText = 2000
)

// The metadata of a link.
const (
	topologyKey = "gale-topology"
	epochKey    = "gale-epoch"
	tokenKey    = "gale-token"
	fromKey     = "gale-from"
	toKey       = "gale-to"
	serviceKey  = "gale-service-bin"
)

var linkStream = grpc.StreamDesc{StreamName: "Link", ServerStreams: true, ClientStreams: true}

// raw sends a message with no copy of its own, and receives one with a single copy.
type raw struct{}

func (raw) Name() string { return "raw" }

func (raw) Marshal(message any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(message.([]byte))}, nil
}

func (raw) Unmarshal(data mem.BufferSlice, message any) error {
	*message.(*[]byte) = data.Materialize()
	return nil
}

// A Server is one worker's end of all links, through all its epochs.
type Server struct {
	topology string
	dialing  []grpc.DialOption
	grpc     *grpc.Server
	running  sync.WaitGroup

	mu      sync.Mutex
	current *Mesh
	entered chan struct{} // closed when current changes
}

// Serve takes links on listener until Close. A peer that is silent for timeout after a ping has its links broken.
func Serve(listener net.Listener, topology string, server, client *tls.Config, timeout time.Duration) *Server {
	s := &Server{topology: topology, entered: make(chan struct{})}
	s.dialing = []grpc.DialOption{
		grpc.WithTransportCredentials(credentials.NewTLS(client)), grpc.WithNoProxy(), grpc.WithDisableRetry(), grpc.WithIdleTimeout(0),
		grpc.WithStaticStreamWindowSize(linkWindow), grpc.WithStaticConnWindowSize(connectionWindow),
		grpc.WithWriteBufferSize(bufferSize), grpc.WithReadBufferSize(bufferSize),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingEvery, Timeout: timeout}),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(raw{}), grpc.MaxCallRecvMsgSize(math.MaxInt), grpc.MaxCallSendMsgSize(math.MaxInt)),
	}
	s.grpc = grpc.NewServer(
		grpc.Creds(credentials.NewTLS(server)), grpc.ConnectionTimeout(10*time.Second), grpc.WaitForHandlers(true),
		grpc.StaticStreamWindowSize(linkWindow), grpc.StaticConnWindowSize(connectionWindow),
		grpc.WriteBufferSize(bufferSize), grpc.ReadBufferSize(bufferSize),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: timeout / 2, Timeout: timeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingEvery / 10, PermitWithoutStream: true}),
		grpc.ForceServerCodecV2(raw{}), grpc.MaxRecvMsgSize(math.MaxInt), grpc.MaxSendMsgSize(math.MaxInt),
	)
	stream := linkStream
	stream.Handler = s.accept
	s.grpc.RegisterService(&grpc.ServiceDesc{ServiceName: "gale.v1.Links", Streams: []grpc.StreamDesc{stream}}, nil)
	// If it fails, links to this worker do, and say why.
	s.running.Go(func() { _ = s.grpc.Serve(listener) })
	return s
}

// Close breaks all links. The context of every mesh must have ended.
func (s *Server) Close() {
	s.grpc.Stop()
	s.running.Wait()
}

// await returns the current mesh once its epoch is no lower than the given one. A peer may hear of an epoch first.
func (s *Server) await(ctx context.Context, epoch uint64) (*Mesh, error) {
	for {
		s.mu.Lock()
		m := s.current
		entered := s.entered
		s.mu.Unlock()
		if m != nil && m.epoch.Number >= epoch {
			return m, nil
		}
		select {
		case <-entered:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *Server) accept(_ any, stream grpc.ServerStream) error {
	header := func(key string) string {
		return strings.Join(metadata.ValueFromIncomingContext(stream.Context(), key), ",")
	}
	epoch, epochErr := strconv.ParseUint(header(epochKey), 10, 64)
	from, fromErr := strconv.Atoi(header(fromKey))
	if header(topologyKey) != s.topology || errors.Join(epochErr, fromErr) != nil {
		return status.Errorf(codes.FailedPrecondition, "its address now belongs to a worker of %s", s.topology)
	}
	m, err := s.await(stream.Context(), epoch)
	if err != nil {
		return err
	}
	if m.epoch.Token != header(tokenKey) || strconv.Itoa(m.epoch.Self) != header(toKey) || from < 0 || from >= len(m.peers) {
		return status.Errorf(codes.FailedPrecondition, "the process at its address is worker %d of another epoch, %d", m.epoch.Self, m.epoch.Number)
	}

	ctx, cancel := context.WithCancelCause(m.ctx)
	defer cancel(nil)
	dropped := func() { cancel(errDropped(from)) }
	defer context.AfterFunc(stream.Context(), dropped)()
	// Only this function's return interrupts a call on the stream, so the handler cannot run here.
	result := make(chan error, 1)
	go func() { result <- m.serve(ctx, header(serviceKey), from, &accepted{ctx, stream, dropped}) }()
	select {
	case err = <-result:
	case <-ctx.Done():
	}
	switch {
	case ctx.Err() != nil:
		return status.Error(codes.Unavailable, "it has left the epoch")
	case err != nil:
		return status.Error(handlerFailed, fmt.Sprintf("%.*s", maxErrorText, err))
	}
	return nil
}

// accepted is the handler's end of a link from another worker.
type accepted struct {
	ctx     context.Context
	stream  grpc.ServerStream
	dropped func()
}

func (a *accepted) Send(message []byte) error {
	if err := checkSend(a.ctx, message); err != nil {
		return err
	}
	return a.explain(a.stream.SendMsg(message))
}

func (a *accepted) Recv() (message []byte, _ error) {
	if a.ctx.Err() != nil {
		return nil, context.Cause(a.ctx)
	}
	err := a.stream.RecvMsg(&message)
	return message, a.explain(err)
}

func (a *accepted) explain(err error) error {
	if err == nil {
		return nil
	}
	a.dropped()
	return context.Cause(a.ctx)
}
