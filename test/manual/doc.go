// Package manual has only tests, which hold the README, CONTRIBUTING.md and docs/ to
// the code: they type-check the Go, run the commands, and follow the links.
// CONTRIBUTING.md says what they do with each kind of block. They also hold the code to
// the manual and the examples of the first release, which are in testdata.
//
// The commands need bash and curl, and are skipped with -short. Two variables bring
// them closer to what a reader does:
//
//	GALE_TEST_KAFKA   any value: .ci/kafka really runs, on ports of the test's own,
//	                  where otherwise a broker in the test's process stands in
//	GALE_TEST_MODULE  any value: the tutorial's module fetches the last commit through
//	                  git and runs go mod tidy, where otherwise it replaces Gale by the
//	                  working tree. This needs the module proxy, compiles Gale again,
//	                  and leaves a version of it in the module cache.
package manual
