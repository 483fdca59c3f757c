// Package durability tests whole jobs against what a disk can do to them: power cuts,
// damage, lack of room, and data that an earlier release wrote. It has only tests. Every
// table is compared with the test's own count of its input.
//
// Power cuts and full disks need root on Linux, and are skipped without GALE_TEST_LOOP: see
// package disk. The random tests are short, or as long as is asked for:
//
//	GALE_TEST_LOOP=1 go test ./test/durability -run PowerCuts -v -timeout 2h -cuts 2000 -seed 2
//	go test ./test/durability -run Damaged -v -timeout 2h -harms 5000 -seed 2
//
// testdata has a store, a backup and a cluster's log and blobs in each format that there has
// been. When a format's version rises, add an archive beside the others, which all stay:
//
//	go test ./test/durability -run TodaysFormat -keep format-2
//
// Those are of a small pipeline. The archives named operators have every operator in
// mid-flight, as a release left it after a clean stop and after a crash. Add one at each release:
//
//	go test ./test/durability -run FromThisRelease -keep-operators operators-2
package durability
