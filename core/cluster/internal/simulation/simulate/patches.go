package main

// A patch replaces text that stands exactly once in a file. The path begins with "$GOROOT" or is the module's.
type patch struct{ path, old, new string }

const (
	goRuntime  = "$GOROOT/src/runtime/"
	simulation = "core/cluster/internal/simulation"
)

// added says where the files of the folder "added" go.
var added = map[string]string{
	"replica.go.txt":   "internal/replica/warm.go",
	"runtime.go.txt":   goRuntime + "turns.go",
	"seed_test.go.txt": simulation + "/seed_test.go",
	"stage.go.txt":     "internal/stage/mishaps.go",
}

// seeding has the runtime ask added/runtime.go.txt wherever it would leave something to chance.
var seeding = []patch{
	{goRuntime + "proc.go", "\trunqput(mp.p.ptr(), gp, next)\n", "\tturnPut(gp, turnWaits(gp), next)\n"},
	{goRuntime + "proc.go", "\t\tpp := getg().m.p.ptr()\n\t\trunqput(pp, newg, true)\n", "\n\t\tturnPut(newg, newg.bubble != nil, true)\n"},
	{goRuntime + "proc.go", "\t\tbubble.decActive()\n\t}\n\n\tschedule()\n", "\t\tbubble.decActive()\n\t}\n\tturnPass(turnWaits(gp))\n\tschedule()\n"},
	{goRuntime + "proc.go", "\tgdestroy(gp)\n\tschedule()\n", "\tgiven := gp.bubble != nil; gdestroy(gp)\n\tturnPass(given); schedule()\n"},
	{goRuntime + "proc.go", "func gosched_m(gp *g) {", "func gosched_m(gp *g) { turnYield(gp)"},
	{goRuntime + "synctest.go", "pp := getg().m.p.ptr()\n\t\trunqput(pp, bubble.main, true)", "\n\t\tturnPut(bubble.main, true, true)"},
	{goRuntime + "select.go", "cheaprandn(", "turnSelect("},
	{goRuntime + "time.go", "t.rand = cheaprand()", "t.rand = turnDraw(1 << 31)"},
	{goRuntime + "rand.go", "func rand() uint64 {", "func rand() uint64 { if getg().bubble != nil { return turnRand() }"},
	// The keys of the maps' hash function.
	{goRuntime + "rand.go", "globalRand.state.Init(*seed)", "globalRand.state.Init([32]byte{1})"},
	{goRuntime + "alg.go", "\tt := tab.Type\n\tif t.Equal == nil {\n\t\t// Check", "\tt := tab.Type; if turnIsContext(t) { return h }\n\tif t.Equal == nil {\n\t\t// Check"},
	// A mutex changes its ways after a millisecond of real time.
	{goRuntime + "sema.go", "func internal_sync_nanotime() int64 {\n\treturn nanotime()", "func internal_sync_nanotime() int64 {\n\treturn 0"},
	// Time must pass while a mutex is held across a write to the disk.
	{goRuntime + "runtime2.go", "var isIdleInSynctest = [len(waitReasonStrings)]bool{", "var isIdleInSynctest = [len(waitReasonStrings)]bool{" +
		"waitReasonSyncMutexLock: true, waitReasonSyncRWMutexLock: true, waitReasonSyncRWMutexRLock: true,"},
}

const badger, memdisk = `"github.com/dgraph-io/badger/v4"` + "\n", `badger "github.com/galestream/gale/test/memdisk"` + "\n"

// rigging puts Gale into the simulated world.
var rigging = []patch{
	{"state/internal/kv/kv.go", badger, memdisk},
	{"state/internal/kv/reader.go", badger, memdisk},
	{"state/internal/kv/writer.go", badger, memdisk},
	{"state/internal/kv/room.go", "func checkRoom(dir string, bytes int64) error {", "func checkRoom(dir string, bytes int64) error { return nil"},
	// A schedule has a dozen batches and few keys, which are to meet folds and to share shards.
	{"state/ids.go", "const Shards = 256", "const Shards = 8"},
	{"state/ids.go", "int(hash >> 56)", "int(hash >> 61)"},
	{"state/ids.go", "uint64(shard)<<56 | batch.HashKey(key)&(1<<56-1)", "uint64(shard)<<61 | batch.HashKey(key)&(1<<61-1)"},
	{"state/upkeep.go", "logEntries: 1000,", "logEntries: 6,"},
	// Mishaps between tasks.
	{"internal/stage/bolt.go", "\tb.out = out\n", "\tb.out = out; befalls(\"task/delay\")\n"},
	{"internal/stage/work.go", "\tw.task.emit(bolt, to, d)\n", "\tif !befalls(\"task/lose tuple\") { w.task.emit(bolt, to, d) }\n"},
	{"internal/stage/task.go", "{ t.Send(t.coordinator, e) }", "{ t.Send(t.coordinator, e); t.echo(e) }"},
}

// safeguards are what -without can take out.
var safeguards = map[string]patch{
	// A leader that has been replaced may append to the log.
	"fence": {"core/cluster/internal/commitlog/log.go", "{l.held, l.lastIs(entry.Number - 1)}", "{l.lastIs(entry.Number - 1)}"},
	// Writes to the store are not synced.
	"sync": {"state/internal/kv/kv.go", "o.SyncWrites, o.DetectConflicts = true,", "o.SyncWrites, o.DetectConflicts = false,"},
	// A job does not ask its sinks how far they have come.
	"marker": {"internal/stage/outbox.go", "if err != nil || marker == o.marker {", "if true {"},
	// A sink takes rows whatever its marker is.
	"sink-marker": {simulation + "/sink_test.go", "if s.marker != d.From {", "if false {"},
	// A task does not count a batch's tuples.
	"count": {"internal/stage/bolt.go", "if w.missing != 0 {", "if false {"},
	// A read takes whichever batch each worker has.
	"pin": {"internal/replica/read.go", "wanted{Txid: r.Txid, Exact: true}", "wanted{}"},
}
