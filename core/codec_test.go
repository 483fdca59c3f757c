package core_test

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
)

type point struct{ X, Y int }

var pointCodec = jsonCodec[point]("point")

func jsonCodec[T any](name string) core.Codec {
	return core.NewCodec(name, func(v T) ([]byte, error) { return json.Marshal(v) }, func(data []byte) (v T, err error) {
		return v, json.Unmarshal(data, &v)
	})
}

func TestValuesArriveAsTheyWereAtEveryWidth(t *testing.T) {
	values := []any{
		nil, true, false, -1, int8(-128), int16(300), int32(-7), int64(math.MinInt64), uint(1), uint8(255), uint16(9), uint32(8),
		uint64(math.MaxUint64), float32(1.5), math.Inf(-1), "", "é\x00\xff", []byte{0, 1}, []string{"a", ""}, time.Second, core.TaskID(4),
		time.Unix(1_700_000_000, 5).UTC(), point{1, -2}, []any{1, []any{point{}}}, map[string]any{"a": nil, "b": map[string]any{"c": 2.5}},
		[]byte(nil), []byte{}, []string(nil), []string{}, []any(nil), []any{}, map[string]any(nil), map[string]any{},
	}
	for width := range len(values) + 1 {
		simulated(t, func(t *testing.T, b *core.Builder) {
			var got []any
			b.Codec(pointCodec)
			b.Spout("s", spout{next: func(_ *spout, out *core.SpoutCollector) error {
				lo.Must0(out.Emit(values[:width]...))
				return io.EOF
			}}.factory).Output(lo.Times(width, strconv.Itoa)...)
			b.Bolt("b", executing(func(_ *bolt, in core.Tuple) error { got = in.Values(); return nil })).From("s", core.Shuffle())
			for _, serialize := range []bool{false, true} {
				got = nil
				run(t, b, core.Config{Serialize: serialize})
				equal(t, "values", got, values[:width])
			}
		})
	}
}

func TestSerializeGivesReceiversWhatTheCodecKeeps(t *testing.T) {
	type secretive struct{ Shown, hidden int }
	alone(t, func(t *testing.T, b *core.Builder) {
		var seen journal
		b.Codec(jsonCodec[secretive]("secretive"))
		numbers(b, spout{next: func(_ *spout, out *core.SpoutCollector) error { lo.Must0(out.Emit(secretive{1, 2})); return io.EOF }})
		b.Bolt("sink", noting(&seen)).From("numbers", core.Shuffle())
		run(t, b, core.Config{})
		run(t, b, core.Config{Serialize: true})
		seen.expect(t, "0 got {1 2}", "0 got {1 0}")
	})
}

func TestValueThatCannotBeSerializedFailsItsTuple(t *testing.T) {
	type unreadable struct{}
	cycle := []any{nil}
	cycle[0] = cycle
	for want, value := range map[string]any{
		"no codec for core_test.point; register": []any{point{}},
		"nested more than 100 deep":              cycle,
		`codec "floats" cannot encode`:           []float64{math.NaN()},
		`codec "unreadable" cannot decode`:       unreadable{},
	} {
		simulated(t, func(t *testing.T, b *core.Builder) {
			var answers journal
			b.Codec(jsonCodec[[]float64]("floats"), core.NewCodec("unreadable",
				func(unreadable) ([]byte, error) { return nil, nil },
				func([]byte) (unreadable, error) { return unreadable{}, errors.New("no") }))
			numbers(b, spout{next: upTo(1), answers: &answers})
			b.BasicBolt("locate", executing(func(b *bolt, _ core.Tuple) error { return b.out.Emit(1, value) })).
				Output("id", "place").From("numbers", core.Shuffle())
			mentions(t, run(t, b, core.Config{Serialize: true})["locate"].LastError, "locate (task 2)", `field "place"`, want)
			answers.expect(t, "fail 1")
		})
	}
}
