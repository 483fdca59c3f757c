package wire

import (
	"context"
	"fmt"
	"time"

	"github.com/segmentio/kafka-go/protocol"
)

// describeProducers is a request that kafka-go does not know.
const describeProducers protocol.ApiKey = 61

// OpenTransaction is one whose end a partition has not been told of.
type OpenTransaction struct {
	Producer int64
	// Start is the offset of its first record there, and LastWritten the time of its last.
	Start       int64
	LastWritten time.Time
}

// OpenTransactions asks the broker at addr about partitions that it leads. It
// needs the permission Read on the topic, and Kafka 2.8 or later.
func (c *Client) OpenTransactions(ctx context.Context, addr, topic string, places []Place) (map[int32][]OpenTransaction, error) {
	version, err := c.version(ctx, addr, describeProducers, 0, 0)
	if err != nil {
		return nil, err
	}
	e := api{describeProducers, version}.request()
	e.length(1)
	e.string(topic)
	e.length(len(places))
	for _, place := range places {
		e.int32(place.Partition)
	}
	e.noTags()
	e.noTags()
	open, err := call(ctx, c, addr, func(conn *protocol.Conn) (described, error) {
		buffer, d, err := roundTrip(conn, e)
		if err != nil {
			return described{}, err
		}
		defer buffer.Release()
		open := decodeProducers(d)
		return open, d.err
	})
	if err != nil {
		return nil, err
	}
	for _, place := range places {
		code, answered := open.codes[place.Partition]
		if !answered {
			return nil, errMalformed
		}
		if err := codeError(code); err != nil {
			return nil, fmt.Errorf("partition %d: %w", place.Partition, err)
		}
	}
	return open.transactions, nil
}

type described struct {
	codes        map[int32]int16
	transactions map[int32][]OpenTransaction
}

func decodeProducers(d *decoder) described {
	open := described{codes: map[int32]int16{}, transactions: map[int32][]OpenTransaction{}}
	d.int32() // throttle time
	d.structs(func() {
		d.string() // the topic's name
		d.structs(func() {
			partition := d.int32()
			open.codes[partition] = d.int16()
			d.string() // the error's message
			d.structs(func() {
				t := OpenTransaction{Producer: d.int64()}
				d.int32() // epoch
				d.int32() // last sequence
				t.LastWritten = time.UnixMilli(d.int64())
				d.int32() // the coordinator's epoch
				t.Start = d.int64()
				if t.Start >= 0 {
					open.transactions[partition] = append(open.transactions[partition], t)
				}
			})
		})
	})
	return open
}

// StableOffsets asks the broker at addr for the last stable offsets of partitions that it leads.
func (c *Client) StableOffsets(ctx context.Context, addr, topic string, places []Place) (map[int32]int64, error) {
	return c.latestOffsets(ctx, addr, topic, places, readCommitted)
}

// HighWatermarks is like StableOffsets, for the offsets that open transactions do not hold back.
func (c *Client) HighWatermarks(ctx context.Context, addr, topic string, places []Place) (map[int32]int64, error) {
	return c.latestOffsets(ctx, addr, topic, places, readUncommitted)
}

func (c *Client) latestOffsets(ctx context.Context, addr, topic string, places []Place, isolation int8) (map[int32]int64, error) {
	const latest = -1
	answers, err := c.listOffsets(ctx, addr, topic, places, latest, isolation)
	if err != nil {
		return nil, err
	}
	offsets := map[int32]int64{}
	for _, place := range places {
		answer, answered := answers[place.Partition]
		if err := codeError(answer.ErrorCode); err != nil {
			return nil, fmt.Errorf("partition %d: %w", place.Partition, err)
		}
		if !answered || answer.Offset < 0 {
			return nil, errMalformed
		}
		offsets[place.Partition] = answer.Offset
	}
	return offsets, nil
}
