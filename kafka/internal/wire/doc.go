// Package wire sends requests to the brokers of a Kafka cluster.
//
// kafka-go's protocol package encodes most requests. This package adds what its
// Transport lacks: topic ids, metadata that is never cached, fetch responses as
// undecoded bytes, and connections that are retired before their login expires.
//
// Only a throttled login is retried here. An error that no retry can mend is marked with
// coordinator.Permanent.
package wire
