package main

import _ "embed"

// A patch replaces text that stands exactly once in a file of Go's runtime.
type patch struct{ file, old, new string }

// turns is added to the runtime.
//
//go:embed turns.go.txt
var turns []byte

// patches have the runtime ask turns wherever it would leave something to chance.
var patches = []patch{
	{"proc.go", "\trunqput(mp.p.ptr(), gp, next)\n", "\tturnPut(gp, turnWaits(gp), next)\n"},
	{"proc.go", "\t\tpp := getg().m.p.ptr()\n\t\trunqput(pp, newg, true)\n", "\n\t\tturnPut(newg, newg.bubble != nil, true)\n"},
	{"proc.go", "\t\tbubble.decActive()\n\t}\n\n\tschedule()\n", "\t\tbubble.decActive()\n\t}\n\tturnPass(turnWaits(gp))\n\tschedule()\n"},
	{"proc.go", "\tgdestroy(gp)\n\tschedule()\n", "\tgiven := gp.bubble != nil; gdestroy(gp)\n\tturnPass(given); schedule()\n"},
	{"proc.go", "func gosched_m(gp *g) {", "func gosched_m(gp *g) { turnYield(gp)"},
	{"synctest.go", "pp := getg().m.p.ptr()\n\t\trunqput(pp, bubble.main, true)", "\n\t\tturnPut(bubble.main, true, true)"},
	{"select.go", "cheaprandn(", "turnSelect("},
	{"time.go", "t.rand = cheaprand()", "t.rand = turnDraw(1 << 31)"},
	{"rand.go", "func rand() uint64 {", "func rand() uint64 { if getg().bubble != nil { return turnRand() }"},
	// The keys of the maps' hash function.
	{"rand.go", "globalRand.state.Init(*seed)", "globalRand.state.Init([32]byte{1})"},
	{"alg.go", "\tt := tab.Type\n\tif t.Equal == nil {\n\t\t// Check", "\tt := tab.Type; if turnIsContext(t) { return h }\n\tif t.Equal == nil {\n\t\t// Check"},
	// A mutex changes its ways after a millisecond of real time.
	{"sema.go", "func internal_sync_nanotime() int64 {\n\treturn nanotime()", "func internal_sync_nanotime() int64 {\n\treturn 0"},
	// This is only for speed. A schedule starts hundreds of goroutines, and growing their stacks took a tenth of its time.
	{"stack.go", "\tstartingStackSize = uint32(round2(int32(avg)))", "\tstartingStackSize = 16 << 10"},
	// Time must pass while a mutex is held across a write to the disk.
	{"runtime2.go", "var isIdleInSynctest = [len(waitReasonStrings)]bool{", "var isIdleInSynctest = [len(waitReasonStrings)]bool{" +
		"waitReasonSyncMutexLock: true, waitReasonSyncRWMutexLock: true, waitReasonSyncRWMutexRLock: true,"},
}
