// Package coretest tests bolts and topologies in simulated time, so that a test
// of a one-hour window neither sleeps nor polls.
//
// A test runs inside [testing/synctest.Test], on the real engine. [Feed] adds a
// spout that the test drives, [Capture] records a stream, and [Start] runs the
// topology. [StartBolt] does all three around a single bolt:
//
//	synctest.Test(t, func(t *testing.T) {
//		run := coretest.StartBolt(t, coretest.Bolt{New: newSplit, In: []string{"line"}, Out: []string{"word"}})
//		id := run.In.Emit("to be")
//		run.Settle()
//		// run.Out.Values() is [[to] [be]], and run.In.Acked() is [id].
//	})
//
// The clock starts at midnight UTC on 1 January 2000, and moves only while the
// test is in [Run.Advance], [Run.Stop], [Run.Wait] or otherwise blocked. A task
// that waits on a real socket or process keeps it from moving: give it a fake.
package coretest
