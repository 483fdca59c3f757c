// Package debezium tests Gale against a real PostgreSQL, Kafka Connect and Debezium, which .ci/debezium starts.
// It needs GALE_TEST_KAFKA and GALE_TEST_POSTGRES. For a longer run with more kills:
//
//	go test ./test/debezium -run Killed -v -timeout 30m -rounds 100 -seed 7
package debezium
