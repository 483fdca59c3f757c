package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/segmentio/kafka-go/sasl"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka/internal/wire"
)

// Option changes how a topic is read. A mistake in one is reported when the job starts.
type Option func(*config)

// StopAtEnd makes the source bounded: it ends at the last stable offsets that the
// topic has when reading begins. Records behind a transaction that is still open
// then are left for the next run.
func StopAtEnd() Option { return func(c *config) { c.bounded = true } }

// TLS encrypts the connections. An empty config trusts the system's root certificates.
func TLS(settings *tls.Config) Option {
	return func(c *config) { c.wantTLS, c.client.TLS = true, settings.Clone() }
}

// SASL logs in with a mechanism from kafka-go's packages sasl/plain or sasl/scram,
// or with one of your own.
func SASL(mechanism sasl.Mechanism) Option {
	return func(c *config) { c.wantSASL, c.client.SASL = true, mechanism }
}

// Group names the consumer group that committed offsets are mirrored to. The
// default is gale.JOB.STREAM. No consumer may be a member of it.
func Group(name string) Option { return func(c *config) { c.wantGroup, c.group = true, name } }

// ErrLost stops a job when records were deleted before it read them. See [SkipLost].
var ErrLost = errors.New("records are lost")

// SkipLost lets the job go on, with a warning in the log, when records were
// deleted before it read them. Without it the job stops.
func SkipLost() Option { return func(c *config) { c.skipLost = true } }

type config struct {
	client            wire.Config
	topic, group      string
	bounded, skipLost bool
	// These tell an option that was given nothing from one that was not given.
	wantTLS, wantSASL, wantGroup bool
	timing
}

// timing has the waits that docs/kafka.md states.
type timing struct {
	// check is how long Check waits for the cluster.
	check time.Duration
	// survey is the time between looks for new partitions and leaders.
	survey time.Duration
	// missing is how long the topic must stay unknown to count as deleted. A
	// broker that is catching up may not have heard of it yet.
	missing time.Duration
	// giveUp is how long a bounded reader bears a partition's outage.
	giveUp time.Duration
	// quiet is how long an outage lasts before it is logged.
	quiet time.Duration
}

var defaultTiming = timing{
	check: 5 * time.Second, survey: 5 * time.Second, missing: 10 * time.Second, giveUp: time.Minute, quiet: time.Second,
}

func newConfig(brokers []string, topic string, opts []Option) *config {
	c := &config{topic: topic, timing: defaultTiming}
	for _, broker := range brokers {
		c.client.Seeds = append(c.client.Seeds, strings.TrimSpace(broker))
	}
	for _, opt := range opts {
		if opt != nil {
			opt(c)
		}
	}
	return c
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// validate reports every mistake at once.
func (c *config) validate() error {
	var mistakes []error
	note := func(wrong bool, format string, args ...any) {
		if wrong {
			mistakes = append(mistakes, fmt.Errorf(format, args...))
		}
	}
	note(len(c.client.Seeds) == 0, "no brokers were given; give at least one host:port")
	for _, broker := range c.client.Seeds {
		note(!isHostPort(broker), "broker %q is not one host:port, such as localhost:9092", broker)
	}
	note(!topicName.MatchString(c.topic) || c.topic == "." || c.topic == "..",
		"%q is not a topic name: use 1 to 249 letters, digits, '.', '_' and '-'", c.topic)
	note(c.wantTLS && c.client.TLS == nil, "TLS was given nil; pass &tls.Config{} to trust the system's root certificates")
	note(c.wantSASL && c.client.SASL == nil, "SASL was given no mechanism")
	const longestGroup = 1<<15 - 1
	note(c.wantGroup && (c.group == "" || len(c.group) > longestGroup), "Group needs a name of 1 to %d bytes", longestGroup)
	return coordinator.Permanent(errors.Join(mistakes...))
}

func isHostPort(addr string) bool {
	host, port, err := net.SplitHostPort(addr)
	number, portErr := strconv.ParseUint(port, 10, 16)
	return err == nil && portErr == nil && number != 0 && host != "" && !strings.ContainsAny(host, ",/@ ")
}

// wrap says which topic an error is about.
func (c *config) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("kafka topic %s: %w", c.topic, err)
}
