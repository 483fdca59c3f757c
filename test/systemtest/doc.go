// Package systemtest tests a cluster of real processes under real faults: signals,
// deleted disks, partitions and outages. It has only tests, which run on Linux if
// GALE_TEST_SYSTEM is set. Every total is compared with the test's own count of its input.
//
// Some need more than Go, and are skipped without these variables, which .ci/run sets:
//
//	GALE_TEST_ETCD   the etcd program
//	GALE_TEST_WEED   the SeaweedFS program, as an S3 server
//	GALE_TEST_NETNS  any value, if network namespaces can be made
//
// The stores' growth and the size of a restore are measured on small jobs, or as large as are asked for:
//
//	GALE_TEST_SYSTEM=1 go test ./test/systemtest -run 'Bounded|ARestore' -v -timeout 2h -batches 100000 -keys 100000
//
// The chaos run kills and pauses every kind of process at random, once each by default. With
// GALE_TEST_KAFKA and GALE_TEST_POSTGRES set to any value, it starts Apache Kafka and PostgreSQL
// servers of its own, which are among the victims. Otherwise it has kfake and no database.
//
//	GALE_TEST_SYSTEM=1 GALE_TEST_KAFKA=1 GALE_TEST_POSTGRES=1 go test ./test/systemtest -run Chaos -v -timeout 2h -faults 1000 -seed 2
package systemtest
