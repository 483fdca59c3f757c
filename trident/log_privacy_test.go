package trident_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

const secret = "4111-1111"

func loggingTo(log *strings.Builder) trident.Config {
	return trident.Config{Temporary: true, Logger: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))}
}

func TestTheLogHasALettersPlaceAndTheLetterItsValue(t *testing.T) {
	check := ops.Row(func(_ context.Context, e event, emit func(struct{ OK bool })) error {
		if e.User == secret {
			return ops.Reject(fmt.Errorf("%s is no user", e.User))
		}
		emit(struct{ OK bool }{true})
		return nil
	})
	for bad, place := range map[string]string{
		`{"user":"ann","bytes":"` + secret + `"}`: `:1: decode: field \"Bytes\""`,
		`"` + secret + `"`:                        `:1: decode"`,
		line(secret, 1):                           `:1: `,
	} {
		var log strings.Builder
		topology, _ := byUser(memlog.New("a", 1).Append(0, line("ann", 1), bad).Bounded(), check)
		job := run(t, topology, loggingTo(&log))
		contains(t, string(deadLetters(t, job)[0].Value), secret)
		closeJob(t, job)
		contains(t, log.String(), "set aside as dead letters", place)
		if strings.Contains(log.String(), secret) {
			t.Errorf("the log has the value: %s", &log)
		}
	}
}

func TestAnErrorThatQuotesARecordIsReturnedAndNotLogged(t *testing.T) {
	unfit, _ := byUser(memlog.New("a", 1).Append(0, `{"bytes":"`+secret+`"}`).Bounded())
	refused, _ := copying(memlog.New("a", 1).Append(0, line(secret, 1)).Bounded(),
		trident.Deliver(func(context.Context, string, event) error { return ops.Reject(errors.New("never")) }))
	for _, topology := range []*trident.Topology{unfit, refused} {
		var log strings.Builder
		_, err := topology.Run(t.Context(), loggingTo(&log))
		contains(t, err, secret)
		if strings.Contains(log.String(), secret) {
			t.Errorf("the log has the value: %s", &log)
		}
	}
}
