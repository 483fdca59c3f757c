package wire

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net"
	"slices"
	"strconv"

	"github.com/segmentio/kafka-go/protocol"

	"github.com/galestream/gale/coordinator"
)

// TopicID tells a topic from any other that has had the same name.
type TopicID [16]byte

// String returns the id as Kafka's own tools print it.
func (id TopicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// Topic is what the cluster says of a topic.
type Topic struct {
	Name string
	ID   TopicID
	// Leaders is indexed by partition.
	Leaders []Leader
	// Replicas is the fewest that any partition has.
	Replicas int

	code     int16
	internal bool
}

// Leader is the broker that serves a partition.
type Leader struct {
	// Addr is empty while the partition has no leader.
	Addr string
	// Epoch goes with each request, so that a deposed leader refuses it.
	Epoch int32
}

// Topic looks a topic up, and never creates it. If there is none, the error is
// kafka-go's UnknownTopicOrPartition.
func (c *Client) Topic(ctx context.Context, name string) (Topic, error) {
	topics, err := c.metadata(ctx, []string{name})
	switch {
	case err != nil:
		return Topic{}, err
	case len(topics) != 1:
		return Topic{}, errMalformed
	case topics[0].code != 0:
		return Topic{}, codeError(topics[0].code)
	case topics[0].ID == TopicID{}:
		return Topic{}, coordinator.Permanent(errors.New("the cluster gives its topics no ids; raise its inter.broker.protocol.version to 3.1 or later"))
	}
	return topics[0], nil
}

// TopicNames lists the topics that the user may see, without Kafka's own.
func (c *Client) TopicNames(ctx context.Context) ([]string, error) {
	topics, err := c.metadata(ctx, nil)
	var names []string
	for _, t := range topics {
		if !t.internal {
			names = append(names, t.Name)
		}
	}
	return names, err
}

// metadata describes the named topics, or all if names is nil.
func (c *Client) metadata(ctx context.Context, names []string) ([]Topic, error) {
	view, err := First(ctx, c.candidates(), func(ctx context.Context, addr string) (cluster, error) {
		view, err := call(ctx, c, addr, func(conn *protocol.Conn) (cluster, error) {
			buffer, d, err := roundTrip(conn, metadataRequest(names))
			if err != nil {
				return cluster{}, err
			}
			defer buffer.Release()
			return decodeMetadata(d)
		})
		view.brokers = slices.Insert(view.brokers, 0, addr)
		return view, err
	})
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.brokers = view.brokers
	return view.topics, nil
}

func metadataRequest(names []string) *encoder {
	e := metadataAPI.request()
	e.length(cmp.Or(len(names), -1))
	for _, name := range names {
		e.id(TopicID{})
		e.string(name)
		e.noTags()
	}
	e.int8(0) // do not create missing topics
	e.int8(0) // leave out the permitted operations
	e.noTags()
	return e
}

type cluster struct {
	brokers []string
	topics  []Topic
}

func decodeMetadata(d *decoder) (cluster, error) {
	var view cluster
	addrs := map[int32]string{}
	d.int32() // throttle time
	d.structs(func() {
		id := d.int32()
		addrs[id] = hostPort(d.string(), d.int32())
		view.brokers = append(view.brokers, addrs[id])
		d.bytes() // rack
	})
	d.bytes() // cluster id
	d.int32() // controller
	d.structs(func() {
		topic := Topic{code: d.int16(), Name: d.string(), ID: d.id(), internal: d.bool()}
		leaders := map[int32]Leader{}
		d.structs(func() {
			d.int16() // the partition's error matters only if it has no leader
			partition := d.int32()
			leaders[partition] = Leader{Addr: addrs[d.int32()], Epoch: d.int32()}
			replicas := d.skipInt32s()
			topic.Replicas = min(cmp.Or(topic.Replicas, replicas), replicas)
			d.skipInt32s() // in sync
			d.skipInt32s() // offline
		})
		d.int32() // permitted operations
		for partition := range int32(len(leaders)) {
			topic.Leaders = append(topic.Leaders, leaders[partition])
		}
		view.topics = append(view.topics, topic)
	})
	return view, d.err
}

func hostPort(host string, port int32) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}
