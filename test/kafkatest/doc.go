// Package kafkatest gives a test a Kafka broker on a loopback TCP port, and
// helpers that fill it through franz-go, a client that shares no code with Gale.
//
// The broker is kfake, inside the test's process, unless GALE_TEST_KAFKA has the
// host:port of a real one:
//
//	.ci/kafka start
//	GALE_TEST_KAFKA=127.0.0.1:9092 go test ./...
//
// Only tests may import this package. Its helpers fail the test on any error, so
// they are to be called from the test's own goroutine.
package kafkatest
