// Package simulation runs whole jobs, alone and on a cluster, in a world that follows from one
// seed, and checks Gale's guarantees in each. A failure names its seed, and happens again with it:
//
//	go run ./core/cluster/internal/simulation/simulate -schedules 100000
//	go run ./core/cluster/internal/simulation/simulate -seed 4711 -schedules 1 -trace
//	go run ./core/cluster/internal/simulation/simulate -without fence,sync,marker
//
// The planner, the coordinator, the tasks, core's executors and links, the state package, the
// replica and the commit log are the real ones. The last is why the package lies here. Badger, etcd,
// the blob store, membership, the source and the sinks are models in memory, and time is that of
// [testing/synctest].
//
// The program simulate builds these tests with a Go runtime that draws every choice from the seed:
// which goroutine runs next, which case of a select is taken, the order of a map. Without it they are skipped.
package simulation
