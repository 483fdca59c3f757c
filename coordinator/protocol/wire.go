package protocol

import (
	"encoding/json"
	"errors"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/core"
)

// codecs carry the actions that tasks get, and the events that they send, between workers.
var codecs = []core.Codec{
	jsonCodec[Open]("open"), jsonCodec[Read]("read"), jsonCodec[Gate]("gate"), jsonCodec[Prepare]("prepare"),
	codecBy("publish", func(p Publish) Record {
		p.Record.Catalog = nil // no task reads it, and it is most of the record
		return p.Record
	}, func(r Record) Publish { return Publish{r} }),

	jsonCodec[Opened]("opened"), jsonCodec[Ready]("ready"), jsonCodec[Ended]("ended"), jsonCodec[ReadDone]("read done"),
	jsonCodec[Clocked]("clocked"), jsonCodec[Decoded]("decoded"), jsonCodec[Prepared]("prepared"), jsonCodec[Outbox]("outbox"),
	jsonCodec[Overflowed]("overflowed"),
	codecBy("failed", func(f Failed) wireFailed {
		return wireFailed{f.Attempt, f.Reader, f.Err.Error(), coordinator.IsPermanent(f.Err)}
	}, wireFailed.failed),
}

func jsonCodec[T any](name string) core.Codec {
	same := func(v T) T { return v }
	return codecBy(name, same, same)
}

// codecBy sends a T as the JSON of a W.
func codecBy[T, W any](name string, to func(T) W, from func(W) T) core.Codec {
	return core.NewCodec(name, func(v T) ([]byte, error) { return json.Marshal(to(v)) }, func(data []byte) (T, error) {
		var w W
		err := json.Unmarshal(data, &w)
		return from(w), err
	})
}

type wireFailed struct {
	Attempt   Attempt
	Reader    int
	Cause     string
	Permanent bool
}

func (w wireFailed) failed() Failed {
	f := Failed{Attempt: w.Attempt, Reader: w.Reader, Err: errors.New(w.Cause)}
	if w.Permanent {
		f.Err = coordinator.Permanent(f.Err)
	}
	return f
}
