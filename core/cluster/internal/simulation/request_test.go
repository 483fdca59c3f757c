package simulation

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"
)

// errNoAnswer leaves the caller in doubt of whether its request has taken effect, or will.
var errNoAnswer = errors.New("the server did not answer")

// request has a server do something for a process. Once sent, a request outlives both its context and its sender.
func request[T any](ctx context.Context, p *process, what string, serve func() (T, error)) (none T, _ error) {
	w := p.world
	if err := p.wait(ctx, "asks "+what); err != nil {
		return none, err
	}
	answers := make(chan lo.Tuple2[T, error], 2)
	send := func(d time.Duration) {
		w.later(d, func() {
			answer, err := serve()
			w.step(p.name, "has served "+what+lo.Ternary(err == nil, "", ", in vain"))
			answers <- lo.T2(answer, err)
		})
	}
	long := w.upTo(time.Second >> w.IntN(7))
	switch {
	case w.befalls("request lost"):
		return none, errNoAnswer
	case w.befalls("answer lost"):
		send(0)
		return none, errNoAnswer
	case w.befalls("request late"):
		send(long)
		return none, errNoAnswer
	case w.befalls("request repeated"):
		send(long)
	}
	send(w.delay())
	select {
	case <-ctx.Done():
		return none, context.Cause(ctx)
	case answer := <-answers:
		if err := p.wait(ctx, "hears "+what); err != nil {
			return none, err
		}
		return answer.Unpack()
	}
}

// order is request for what has no answer but its error.
func order(ctx context.Context, p *process, what string, serve func() error) error {
	_, err := request(ctx, p, what, func() (struct{}, error) { return struct{}{}, serve() })
	return err
}
