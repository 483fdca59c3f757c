package ops_test

import (
	"context"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
)

type visits struct {
	N        int
	Deadline time.Time
}

type visitsKey = ops.Key[visits, struct{}]

// rowByRow gives one key a row in each of n batches, and returns what is kept for it.
func rowByRow(t *testing.T, n int, onRow func(*visitsKey)) (ops.KeyState, *batch.Batch) {
	t.Helper()
	rows := batchOf(struct{}{})
	process := lo.Must(ops.Stateful(func(_ context.Context, k *visitsKey, _ struct{}) error {
		onRow(k)
		return nil
	}, nil)(rows.Schema()))
	in := ops.KeyedInput{Keys: []ops.KeyState{{Until: -1}}, Rows: rows, Groups: []uint32{0}, Times: []int64{-1}}
	for range n {
		out, err := process.NewRunner()(t.Context(), in)
		if err != nil || out.Rejected != nil {
			t.Fatal(err, out.Rejected)
		}
		in.State = out.State
	}
	return in.Keys[0], in.State
}

func TestAKeysZeroTimeOutlastsItsBatch(t *testing.T) {
	_, state := rowByRow(t, 3, func(k *visitsKey) {
		if k.State.Deadline.IsZero() {
			k.State.N++
		}
	})
	equal(t, valuesOf[int](state.Column(0)), []int{3})
}

func TestCancellingTheZeroTimeLeavesOtherTimers(t *testing.T) {
	key, _ := rowByRow(t, 1, func(k *visitsKey) {
		k.SetTimer(time.Unix(0, 0))
		k.CancelTimer(k.State.Deadline)
	})
	equal(t, key.Timers, []int64{0})
}
