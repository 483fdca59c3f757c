// Package soak tests that a job which runs for long uses no more and more of anything.
// It has only tests, which run on Linux if GALE_TEST_SYSTEM is set.
//
// The program in the folder job runs as a process of its own, on a steady input whose
// keys and windows keep changing, while clients read from it and walk away. Its heap,
// resident memory, goroutines, descriptors, state and disk must level off, and its
// totals must be exact.
//
// By default it does a little work as fast as it can, which is too little to judge what follows
// Badger's compactions: resident memory, table files and disk. With -duration it keeps a modest
// pace for that long, and from 15 minutes on judges all. With -workers it runs on a cluster:
//
//	GALE_TEST_SYSTEM=1 go test ./test/soak -v -timeout 1h -duration 30m
//	GALE_TEST_SYSTEM=1 go test ./test/soak -v -timeout 1h -duration 30m -workers 2
package soak
