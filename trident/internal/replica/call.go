package replica

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
)

// A Service answers a question of type Q with an A, on any worker.
type Service[Q, A any] string

// Serve answers on this worker for the rest of the epoch.
func (service Service[Q, A]) Serve(s *Session, answer func(ctx context.Context, from int, question Q) (A, error)) {
	s.handle(string(service), func(ctx context.Context, from int, link core.Link) error {
		var question Q
		if err := receive(link, &question); err != nil {
			return err
		}
		a, err := answer(ctx, from, question)
		if err != nil {
			return err
		}
		return send(link, a)
	})
}

// Ask waits for a worker's answer.
func (service Service[Q, A]) Ask(ctx context.Context, s *Session, worker int, question Q) (answer A, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	link, err := s.dial(ctx, worker, string(service), question)
	if err == nil {
		err = receive(link, &answer)
	}
	return answer, err
}

// askAll asks every worker at once. This one's answer comes from own, with no link.
func (service Service[Q, A]) askAll(ctx context.Context, s *Session, question Q, own func(context.Context, int, Q) (A, error)) ([]A, error) {
	answers := make([]A, s.workers)
	group, ctx := errgroup.WithContext(ctx)
	for worker := range answers {
		group.Go(func() (err error) {
			if worker == s.self {
				answers[worker], err = own(ctx, worker, question)
				return err
			}
			answers[worker], err = service.Ask(ctx, s, worker, question)
			if err != nil {
				// That worker deals with the cause. Here it is only the end of the epoch.
				return fmt.Errorf("%w: worker %d: %w", provider.ErrEpochEnded, worker, err)
			}
			return nil
		})
	}
	return answers, group.Wait()
}

func (s *Session) dial(ctx context.Context, worker int, service string, question any) (core.Link, error) {
	link, err := s.epoch.Dial(ctx, worker, service)
	if err != nil {
		return nil, err
	}
	return link, send(link, question)
}

func send(link core.Link, v any) error {
	message, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return link.Send(message)
}

func receive(link core.Link, v any) error {
	message, err := link.Recv()
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: a worker hung up", provider.ErrEpochEnded)
	} else if err != nil {
		return err
	}
	return json.Unmarshal(message, v)
}
