// Package catalog describes the state that a job has stored, and decides whether a pipeline may go on from it.
//
// A [Catalog] is part of every commit record, so a run that commits nothing leaves no trace in it.
// At each start, [Reconcile] compares the last one with the [Pipeline] that the program declares.
// It compares fields. The String methods serve only its messages, and may be reworded freely.
package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/internal/storedformat"
	"github.com/galestream/gale/trident/internal/sink"
)

// Catalog describes all the state in a store, also that of streams, tables and sinks which the pipeline no longer has.
type Catalog struct {
	Job string `json:"job"`
	// Scope, if it differs, is the name that the job had on the cluster where it first ran.
	// Sinks' markers and consumer groups go by it, so one program can be several jobs.
	Scope string `json:"scope,omitempty"`
	// Instance is drawn when a job first runs in a single process. Unlike the
	// incarnation it outlasts a restore, so that the job keeps its consumer groups.
	Instance string `json:"instance,omitempty"`

	Streams map[string]Stream `json:"streams"`
	Tables  map[string]Table  `json:"tables"`
	Sinks   map[string]Sink   `json:"sinks,omitempty"`

	// DroppedSinks has, for each sink that was dropped, the last txid before that.
	DroppedSinks map[string]uint64 `json:"dropped_sinks,omitempty"`
	// Runs has, for each sink, those that its marker can name. They outlast a drop, as the marker does.
	Runs map[string][]sink.JobRun `json:"runs,omitempty"`
}

// ScopeName returns the name by which sources and sinks know the job.
func (c Catalog) ScopeName() string { return cmp.Or(c.Scope, c.Job) }

// Stream describes a source.
type Stream struct {
	Input string `json:"input"`
	// Began is the stored format in which the stream was first read. It decides how keys are spelled.
	Began int `json:"began"`
	// Unwatched is set while the stream has Tombstones. It is the clock of the last commit before its source was told
	// of them. The last commit's own would not do: other streams may move it on before the source has looked.
	Unwatched *int64 `json:"unwatched,omitempty"`
	// Timing is set while the stream has a lateness. It may change between runs.
	Timing *protocol.Timing `json:"timing,omitempty"`
}

// Sink describes a sink and its outbox.
type Sink struct {
	Output string       `json:"output"`
	Schema batch.Schema `json:"schema"`
	// SetAside has the rows in its outbox that have been made dead letters.
	SetAside []sink.RowID `json:"set_aside,omitempty"`
	// Changes is set for a sink of a change stream, and the next two are then as in Table.
	Changes      Input    `json:"changes,omitempty"`
	FedBy        []string `json:"fed_by,omitempty"`
	LeftOutAfter *uint64  `json:"left_out_after,omitempty"`
}

// encoded names its own format, because a store that is upgraded keeps its old catalog until its next commit.
type encoded struct {
	Format int `json:"format"`
	Catalog
}

// Encode returns the catalog as a commit record holds it.
func (c Catalog) Encode() []byte {
	return lo.Must(json.Marshal(encoded{Format: storedformat.Version, Catalog: c})) // none of its fields can fail
}

// Decode returns the catalog of a commit, in any format so far. Before the first commit it is empty.
func Decode(record protocol.Record) (Catalog, error) {
	if record.Batch.Txid == 0 {
		return Catalog{}, nil
	}
	c, err := decode(record.Catalog)
	if err != nil {
		return Catalog{}, fmt.Errorf("the stored description of the pipeline is unreadable: %w", err)
	}
	return c, nil
}

func decode(data []byte) (Catalog, error) {
	var header struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return Catalog{}, err
	}
	if header.Format == 0 {
		return migrateFormat1(data)
	}
	var e encoded
	err := json.Unmarshal(data, &e)
	return e.Catalog, err
}

// Clone returns a copy whose maps are its own, and not nil. Their entries are to be replaced, never changed in place.
func (c Catalog) Clone() Catalog {
	c.Streams = lo.Assign(c.Streams)
	c.Tables = lo.Assign(c.Tables)
	c.Sinks = lo.Assign(c.Sinks)
	c.DroppedSinks = lo.Assign(c.DroppedSinks)
	c.Runs = lo.Assign(c.Runs)
	return c
}

// Names returns the names in one of a catalog's maps, in order.
func Names[Entry any](entries map[string]Entry) []string { return slices.Sorted(maps.Keys(entries)) }
