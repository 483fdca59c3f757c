// Package wire sends requests to the brokers of a Kafka cluster.
//
// kafka-go's Transport pools the connections, logs in and encodes most requests.
// This package adds what an exact reader needs and Transport lacks: topic ids,
// metadata that is never cached, and fetch responses as undecoded bytes.
//
// Nothing is retried here. An error that no retry can mend is marked with
// coordinator.Permanent.
package wire
