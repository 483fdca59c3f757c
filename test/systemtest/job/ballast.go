package main

import (
	"context"
	"crypto/rand"
	"maps"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
)

const (
	ballastKey = "ballast"
	// ballastRate, in bytes a second, keeps a short run from being over before etcd, which
	// is compacted once a second at most, has been compacted many times.
	ballastRate = 4 << 20
)

// ballasted is a source with one more position, of random bytes, which every commit record carries.
type ballasted struct {
	coordinator.Source
	bytes int
}

func (s ballasted) Open(ctx context.Context, share coordinator.Share) (coordinator.Reader, error) {
	share.From = maps.Clone(share.From)
	delete(share.From, ballastKey)
	reader, err := s.Source.Open(ctx, share)
	r := ballastedReader{reader, make([]byte, s.bytes)}
	_, _ = rand.Read(r.ballast) // it never fails
	return r, err
}

type ballastedReader struct {
	coordinator.Reader
	ballast []byte
}

func (r ballastedReader) Read(ctx context.Context, limit coordinator.Limit, emit func(*batch.Records)) (coordinator.Progress, error) {
	time.Sleep(time.Duration(len(r.ballast)) * time.Second / ballastRate)
	progress, err := r.Reader.Read(ctx, limit, emit)
	if len(progress.Moved) > 0 {
		progress.Moved[ballastKey] = r.ballast
	}
	return progress, err
}
