// Package tridenttest runs a pipeline in a test, with no broker and no sleeping.
//
// The job is the real one, with its state in a temporary folder. Only its inputs,
// its outputs and its clock are stand-ins:
//
//	h := tridenttest.New(t)
//	orders, alerts := tridenttest.NewInput[Order](h, 1), tridenttest.NewOutput[Alert]()
//	topology, shops := build(orders.Source(), alerts.Sink())
//	h.Start(topology)
//
//	orders.Feed(Order{Shop: "acme"})
//	h.Crash()
//	h.Advance(time.Hour)
//	got := tridenttest.Rows[Total](h, shops)
//
// Every call returns when the job has committed and delivered all that follows
// from it, and fails the test on any error.
package tridenttest
