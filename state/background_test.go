package state

import (
	"strings"
	"testing"

	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state/internal/codec"
)

// holdAt makes every hit of a failpoint wait for the first call of release, and then return err.
func holdAt(t *testing.T, step string, err error) (reached <-chan struct{}, release func()) {
	hits, released := make(chan struct{}, 1), make(chan struct{})
	t.Cleanup(failpoint.Set(func(hit string) error {
		if hit != step {
			return nil
		}
		select {
		case hits <- struct{}{}:
		default:
		}
		<-released
		return err
	}))
	return hits, func() { close(released) }
}

func TestTheNextBatchLoadsDuringAFlushAndHearsOfItsFailure(t *testing.T) {
	j := newJob(t, 0)
	j.store.tuning.logEntries = 0
	reached, release := holdAt(t, "state/flush-manifest", errInjected)
	j.run(numbered(0, 5000, "old"))
	<-reached
	changes := numbered(0, 5000, "new")
	touched, err := j.part.Load(j.nextID(), j.store.Head().Batch, []Keys{keysOf(changes.keys()...)})
	release()
	must(t, err)
	_, err = j.part.Stage(valuesFor(touched.Keys, changes))
	must(t, err)
	wantError(t, j.part.AwaitFlush(), errInjected)
	j.check()
}

func TestCloseReportsTheDamageThatTheLastFlushMet(t *testing.T) {
	j := newJob(t, 0)
	j.store.tuning.logEntries = 0
	_, release := holdAt(t, "state/flush-manifest", ErrCorrupt)
	j.run(pairs{"key": "value"})
	release()
	wantError(t, j.store.Close(), ErrCorrupt)
}

func TestAPanicInTheBackgroundFailsTheStoreAndNotTheProcess(t *testing.T) {
	j := newJob(t, 0)
	j.store.tuning.logEntries = 0
	stop := failpoint.Set(func(step string) error {
		if step == "state/flush-manifest" {
			panic("a fault")
		}
		return nil
	})
	j.run(pairs{"key": "value"})
	err := j.part.AwaitFlush()
	stop()
	wantError(t, err, ErrFailed)
	if !strings.Contains(err.Error(), "panic: a fault") {
		t.Error(err)
	}
	_, err = j.tryPrepare(pairs{"key": "other"})
	wantError(t, err, ErrFailed)
	_ = j.store.Close() // it may say so again
	j.open()
	j.check()

	// A shard that has no table panics as soon as it is used.
	broken := &Table{store: j.store}
	wantError(t, broken.replayBlock(1, codec.AppendPair(codec.AppendFixed([]byte{0}, 4), []byte("k"), []byte("v"), true)), ErrFailed)
}
