package wire

import (
	"context"
	"fmt"
	"net"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"

	"github.com/galestream/gale/coordinator"
)

// version returns the newest version of a request, from oldest to newest, that the broker
// at addr serves. If there is none, the error is permanent and wraps UnsupportedVersion.
func (c *Client) version(ctx context.Context, addr string, key protocol.ApiKey, oldest, newest int16) (int16, error) {
	served, err := c.versions(ctx, addr)
	if err != nil {
		return 0, err
	}
	for _, offer := range served.ApiKeys {
		common := min(offer.MaxVersion, newest)
		if offer.ApiKey == int16(key) && common >= max(offer.MinVersion, oldest) {
			return common, nil
		}
	}
	return 0, coordinator.Permanent(fmt.Errorf("broker %s serves none of the versions %d to %d of the %v request; "+
		"use a broker that does, such as Apache Kafka 0.11 or later: %w", addr, oldest, newest, key, kafkago.UnsupportedVersion))
}

// versions asks only while the link is new. A broker cannot be upgraded without ending the link.
func (c *Client) versions(ctx context.Context, addr string) (*apiversions.Response, error) {
	l := c.link(addr)
	if l == nil {
		return nil, net.ErrClosed
	}
	if served := l.versions.Load(); served != nil {
		return served, nil
	}
	return Send[*apiversions.Response](ctx, c, addr, &apiversions.Request{})
}
