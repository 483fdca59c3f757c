package kafka

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/test/kafkatest"
)

var login = SASL(plain.Mechanism{Username: kafkatest.User, Password: kafkatest.Password})

func hasty(c *config) { c.check = time.Second }

func TestInfo(t *testing.T) {
	same(t, "following", Topic([]string{"a:1"}, "edits").Info(), coordinator.SourceInfo{Input: "kafka topic edits", LagUnit: "records"})
	same(t, "bounded", Topic([]string{"b:2"}, "edits", StopAtEnd()).Info(), coordinator.SourceInfo{Input: "kafka topic edits", LagUnit: "records", Bounded: true})
}

func TestEveryMistakeInTheOptionsIsReported(t *testing.T) {
	source := Topic([]string{"localhost", "a:1,b:2", "kafka://a:1", "a:99999", ":1"}, "my topic", TLS(nil), SASL(nil), Group(""))
	mistakes := []string{`"localhost"`, `"a:1,b:2"`, `"kafka://a:1"`, `"a:99999"`, `":1"`, `"my topic" is not a topic name`, "TLS", "SASL", "Group"}
	permanent(t, source.Check(t.Context()), mistakes...)
	_, err := source.Open(t.Context(), coordinator.Share{Tasks: 1})
	permanent(t, err, mistakes...)
	permanent(t, Topic(nil, "").Check(t.Context()), "no brokers", `"" is not a topic name`)
}

// silentAddr returns a port that takes connections and never answers.
func silentAddr(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func TestOneGoodBrokerIsEnough(t *testing.T) {
	b := kafkatest.New(t)
	topic := b.Topic(1)
	b.Produce(topic, "a")
	j := newJob(t, b, topic)
	j.brokers = []string{silentAddr(t), kafkatest.DeadAddr(t), " " + b.Addr}
	must(t, Topic(j.brokers, topic).Check(t.Context()))
	same(t, "records", values(j.run()), []string{"a"})
}

func TestCheckWithoutABroker(t *testing.T) {
	t.Parallel()
	check := func(brokers ...string) error { return Topic(brokers, "edits", hasty).Check(t.Context()) }
	dead := kafkatest.DeadAddr(t)
	says(t, check(dead), "kafka topic edits", dead, "cannot connect", "refused")
	says(t, check(dead, kafkatest.DeadAddr(t)), "none of 2 brokers", dead)
	says(t, check(silentAddr(t)), "did not answer in time")

	web := httptest.NewUnstartedServer(http.NotFoundHandler())
	web.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			fmt.Fprint(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
		}
	}
	web.Start()
	defer web.Close()
	says(t, check(web.Listener.Addr().String()), "does not answer like Kafka")
}

func TestMissingTopic(t *testing.T) {
	b := kafkatest.New(t)
	topic := b.Topic(1)
	for range 10 {
		b.Topic(1)
	}
	typo := topic + "s"
	permanent(t, Topic(b.Addrs(), typo).Check(t.Context()), "no such topic", fmt.Sprintf("did you mean %q", topic), " more")
	permanent(t, newJob(t, b, typo).refusal(), "no such topic")
	b.Topic(1) // the cluster has by now dealt with any earlier request to create one
	same(t, "asking created the topic", b.Exists(typo), false)
}

func TestWrongAdvertisedAddress(t *testing.T) {
	b := kafkatest.Fake(t, kfake.NumBrokers(1))
	dead, err := net.ResolveTCPAddr("tcp", kafkatest.DeadAddr(t))
	must(t, err)
	b.Cluster.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.Cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.MetadataResponse)
		response.Brokers = []kmsg.MetadataResponseBroker{{Host: dead.IP.String(), Port: int32(dead.Port)}}
		response.Topics = []kmsg.MetadataResponseTopic{{Topic: new("edits"), TopicID: [16]byte{1}, Partitions: make([]kmsg.MetadataResponseTopicPartition, 1)}}
		return response, nil, true
	})
	says(t, Topic(b.Addrs(), "edits").Check(t.Context()), "advertised.listeners", dead.String())
}

func TestSecurityOnAPlainPort(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic := b.Topic(1)
	says(t, Topic(b.Addrs(), topic, TLS(&tls.Config{}), hasty).Check(t.Context()), "turn TLS off")
	err := Topic(b.Addrs(), topic, login).Check(t.Context())
	says(t, err, "login")
	if kafkatest.Real() { // kfake only hangs up
		permanent(t, err, "turn SASL off")
	}
}

func TestTLSAndSASL(t *testing.T) {
	t.Parallel()
	node := kafkatest.Private(t, kafkatest.Security{TLS: true, SASL: true})
	topic, trust := node.Topic(2), TLS(node.Certificate.Trust())
	check := func(opts ...Option) error { return Topic(node.Addrs(), topic, opts...).Check(t.Context()) }
	node.Produce(topic, numbered("", 100)...)

	must(t, check(trust, login))
	j := newJob(t, node.Broker, topic)
	k := j.open(trust, login)
	same(t, "records", sorted(k.take(100)), numbered("", 100))
	k.commit()
	node.AwaitNoLag(j.group(), topic)

	permanent(t, check(TLS(&tls.Config{}), login), "certificate is not trusted")
	says(t, check(trust), "expects a SASL login")
	other, err := scram.Mechanism(scram.SHA512, kafkatest.User, kafkatest.Password)
	must(t, err)
	wrong := SASL(plain.Mechanism{Username: kafkatest.User, Password: "wrong"})
	says(t, check(login), "expects TLS")
	says(t, check(trust, wrong), "check the user and password")
	// kfake only hangs up where Kafka gives its reason.
	if kafkatest.Real() {
		permanent(t, check(login), "expects TLS")
		permanent(t, check(trust, SASL(other)), "does not offer this SASL mechanism")
		permanent(t, j.refusal(trust, wrong), "refused the login")
	}
}

func TestSCRAM(t *testing.T) {
	b := kafkatest.Fake(t, kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", kafkatest.User, kafkatest.Password), kfake.SeedTopics(3, "edits"))
	mechanism, err := scram.Mechanism(scram.SHA256, kafkatest.User, kafkatest.Password)
	must(t, err)
	must(t, Topic(b.Addrs(), "edits", SASL(mechanism)).Check(t.Context()))
}
