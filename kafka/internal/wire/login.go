package wire

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/saslauthenticate"
	"github.com/segmentio/kafka-go/protocol/saslhandshake"
	"github.com/segmentio/kafka-go/sasl"
)

// logIn runs a SASL exchange with the broker at addr, and notes how long the login lasts.
func (c *connection) logIn(ctx context.Context, addr string, mechanism sasl.Mechanism) error {
	handshake, err := encoded[*saslhandshake.Response](&saslhandshake.Request{Mechanism: mechanism.Name()})(c.Conn)
	if err != nil {
		return err
	}
	if err := codeError(handshake.ErrorCode); err != nil {
		return err
	}
	// A mechanism may sign the broker's address, as that of AWS does.
	host, port, _ := net.SplitHostPort(addr)
	number, _ := strconv.Atoi(port)
	ctx = sasl.WithMetadata(ctx, &sasl.Metadata{Host: host, Port: number})

	session, message, err := mechanism.Start(ctx)
	for done := false; !done && err == nil; {
		var challenge []byte
		challenge, err = c.authenticate(message)
		if err == nil {
			done, message, err = session.Next(ctx, challenge)
		}
	}
	return err
}

// authenticate sends one message of the exchange, and returns the broker's.
func (c *connection) authenticate(message []byte) ([]byte, error) {
	sent := time.Now()
	response, err := encoded[*saslauthenticate.Response](&saslauthenticate.Request{AuthBytes: message})(c.Conn)
	if err != nil {
		return nil, err
	}
	if response.ErrorCode != 0 {
		return nil, loginError(kafkago.Error(response.ErrorCode), response.ErrorMessage)
	}
	// The broker looks at the login when a request has arrived whole. The second half is left for that.
	if response.SessionLifetimeMs > 0 {
		const longest = 24 * time.Hour // a token that never expires would overflow a Duration
		lifetime := time.Duration(min(response.SessionLifetimeMs, longest.Milliseconds())) * time.Millisecond
		c.retires = sent.Add(lifetime / 2)
	}
	return response.AuthBytes, nil
}

// loginError tells throttling from a refusal. Amazon MSK gives both the same code.
func loginError(code kafkago.Error, message string) error {
	if strings.Contains(strings.ToLower(message), "too many connects") {
		return fmt.Errorf("%w (%s)", ErrThrottled, message)
	}
	return fmt.Errorf("%w: %s", code, message)
}
