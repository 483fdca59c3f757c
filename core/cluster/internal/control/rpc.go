package control

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
)

var kinds = map[codes.Code]error{codes.NotFound: ErrNotFound, codes.FailedPrecondition: ErrRefused, codes.Unavailable: ErrUnavailable}

const (
	service   = "gale.Nimbus"
	chunkSize = 256 << 10
)

// NewServer returns a server of api.
func NewServer(api API, security *tls.Config) *grpc.Server {
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(security)), grpc.ForceServerCodec(codec{}), grpc.WaitForHandlers(true))
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: service,
		Methods: []grpc.MethodDesc{{
			MethodName: "Order",
			Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
				var order Order
				if err := decode(&order); err != nil {
					return nil, err
				}
				return struct{}{}, toStatus(api.Order(ctx, order))
			},
		}},
		Streams: []grpc.StreamDesc{{
			StreamName: "Submit", ClientStreams: true,
			Handler: func(_ any, stream grpc.ServerStream) error {
				var submit Submit
				if err := stream.RecvMsg(&submit); err != nil {
					return err
				}
				submission, err := api.Submit(stream.Context(), submit, &chunkReader{stream: stream})
				if err != nil {
					return toStatus(err)
				}
				return stream.SendMsg(submission)
			},
		}},
	}, nil)
	return server
}

// Remote is the [API] of the Nimbus at an address. Each call has a connection of its own.
type Remote struct {
	Address  string
	Security *tls.Config
}

// Order implements [API].
func (r Remote) Order(ctx context.Context, order Order) error {
	return r.call(func(conn *grpc.ClientConn) error {
		return conn.Invoke(ctx, "/"+service+"/Order", order, new(struct{}))
	})
}

// Submit implements [API].
func (r Remote) Submit(ctx context.Context, submit Submit, binary io.Reader) (submission uint64, _ error) {
	err := r.call(func(conn *grpc.ClientConn) error {
		stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, "/"+service+"/Submit")
		if err != nil {
			return err
		}
		// An early answer makes a send fail with io.EOF, and is then there to be received.
		for err = stream.SendMsg(submit); err == nil; {
			piece := make(chunk, chunkSize)
			n := 0
			n, err = binary.Read(piece)
			if n > 0 {
				err = stream.SendMsg(piece[:n])
			}
		}
		if !errors.Is(err, io.EOF) {
			return err
		}
		if err := stream.CloseSend(); err != nil {
			return err
		}
		return stream.RecvMsg(&submission)
	})
	return submission, err
}

func (r Remote) call(do func(*grpc.ClientConn) error) error {
	conn, err := grpc.NewClient("passthrough:///"+r.Address, grpc.WithNoProxy(), grpc.WithMaxHeaderListSize(1<<20), // errors travel as headers
		grpc.WithTransportCredentials(credentials.NewTLS(r.Security)), grpc.WithDefaultCallOptions(grpc.ForceCodec(codec{})))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }() // it fails only when called twice
	answer := status.Convert(do(conn))
	if answer.Code() == codes.OK {
		return nil
	}
	return kindError{kinds[answer.Code()], answer.Message()}
}

func toStatus(err error) error {
	for code, kind := range kinds {
		if errors.Is(err, kind) {
			return status.Error(code, err.Error())
		}
	}
	return err
}

// A chunk is a piece of a binary.
type chunk []byte

// codec sends a chunk as it is, and all else as JSON.
type codec struct{}

func (codec) Name() string { return "json" }

func (codec) Marshal(message any) ([]byte, error) {
	if piece, ok := message.(chunk); ok {
		return piece, nil
	}
	return json.Marshal(message)
}

func (codec) Unmarshal(data []byte, message any) error {
	if piece, ok := message.(*chunk); ok {
		*piece = slices.Clone(data)
		return nil
	}
	return json.Unmarshal(data, message)
}

type chunkReader struct {
	stream grpc.ServerStream
	rest   chunk
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if len(r.rest) == 0 {
		if err := r.stream.RecvMsg(&r.rest); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
