package kafka_test

import (
	"context"
	"crypto/tls"
	"fmt"

	"github.com/segmentio/kafka-go/sasl/plain"

	"github.com/galestream/gale/kafka"
)

// A source is a description, to be given to a topology's Stream. It connects
// when the job starts.
func ExampleTopic() {
	source := kafka.Topic([]string{"localhost:9093"}, "orders",
		kafka.TLS(&tls.Config{}),
		kafka.SASL(plain.Mechanism{Username: "revenue", Password: "secret"}),
		kafka.StopAtEnd())
	fmt.Println(source.Info().Input, source.Info().Bounded)
	// Output: kafka topic orders true
}

// A job checks its sources before it touches its state.
func ExampleTopic_mistake() {
	fmt.Println(kafka.Topic([]string{"localhost"}, "orders").Check(context.Background()))
	// Output: kafka topic orders: broker "localhost" is not one host:port, such as localhost:9092
}
