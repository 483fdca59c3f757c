package simulation

import (
	"time"

	"github.com/samber/lo"
)

// A fault is what befalls a whole process or machine.
type fault struct {
	name string
	// clustered is set if it needs a cluster.
	clustered bool
	inflict   func(w *world, p *process)
}

var faults = []fault{
	{"crash", false, func(_ *world, p *process) { p.kill() }},
	{"power cut", false, func(_ *world, p *process) { p.kill(); p.machine.drive.CutPower() }},
	{"orderly restart", false, func(_ *world, p *process) { p.stop() }},
	{"pause", false, func(w *world, p *process) { p.freeze(w.upTo(time.Second)) }},
	{"disk lost", true, func(_ *world, p *process) { p.kill(); p.machine.diskLost = true }},
	{"all crash", true, func(w *world, _ *process) {
		for _, m := range w.machines {
			m.process.kill()
			m.drive.CutPower()
		}
	}},
	// A zombie has lost its place to another and does not know, but still reaches etcd, the blobs and the sinks.
	{"zombie", true, func(w *world, p *process) { p.machine.cutOff(w.upTo(time.Second)) }},
	{"zombie after a pause", true, func(w *world, p *process) {
		pause := w.upTo(time.Second >> w.IntN(7))
		p.freeze(pause)
		p.machine.cutOff(pause + w.upTo(time.Second))
	}},
	{"rescale", true, func(w *world, _ *process) {
		w.workers = 1 + (w.workers+w.IntN(len(w.machines)-1))%len(w.machines)
		w.resize()
	}},
}

// strike inflicts a fault in the midst of the job's next steps, if it takes any.
func (w *world) strike() {
	f := lo.SampleBy(lo.Filter(faults, func(f fault, _ int) bool { return w.cluster != nil || !f.clustered }), w.IntN)
	struck := make(chan struct{})
	w.trapStep, w.trap = w.IntN(lo.Ternary(w.cluster == nil, 60, 200)), func(p *process) {
		if w.IntN(3) == 0 {
			p = lo.SampleBy(w.machines, w.IntN).process
		}
		if !p.dead {
			w.step(p.name, f.name)
			w.count("fault: " + f.name)
			if w.betweenSteps {
				w.count("between steps: " + f.name)
			}
			f.inflict(w, p)
		}
		close(struck)
	}
	select {
	case <-struck:
	case <-time.After(400 * time.Millisecond):
		w.trap = nil
	}
}

// resize has the cluster go on with the machines that it can reach.
func (w *world) resize() {
	reached := lo.CountBy(w.machines, func(m *machine) bool { return m.cuts == 0 })
	if size := max(1, min(w.workers, reached)); size != w.size {
		w.size = size
		w.cluster.Resize(size)
	}
}

func (m *machine) cutOff(d time.Duration) {
	m.cuts++
	m.world.cluster.Cut(m.name)
	m.world.resize()
	m.world.later(d, func() {
		m.cuts--
		if m.cuts == 0 {
			m.world.step(m.name, "reached again")
			m.world.cluster.Heal(m.name)
			m.world.resize()
		}
	})
}
