package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/galestream/gale/batch"
)

// Input says where a table's rows come from. It leaves out functions and filters, which may change between runs.
//
// Each origin comes before those that it is made from. The merge of stream a with the late rows of stream b is:
//
//	Merged, FromStream a, LateRows, FromStream b
type Input []Origin

// Origin is a step that makes rows of its own.
type Origin struct {
	Kind OriginKind `json:"kind"`
	// Name is set for a stream or a table. The list does not look behind those: a table has its own entry.
	Name string `json:"name,omitempty"`
	// Aggregators, by their signatures, and Keys are set for BatchAggregated.
	Aggregators []string     `json:"aggregators,omitempty"`
	Keys        batch.Schema `json:"keys,omitempty"`
}

// OriginKind is the stored name of a kind of origin.
type OriginKind string

// The kinds of origin.
const (
	FromStream    OriginKind = "stream"
	NewValues     OriginKind = "new values"
	ClosedWindows OriginKind = "closed windows"
	Changes       OriginKind = "changes"
	// Emitted is the output of any other step with state.
	Emitted      OriginKind = "emitted"
	WindowJoined OriginKind = "window join"

	LateRows        OriginKind = "late rows"
	Merged          OriginKind = "merge"
	BatchJoined     OriginKind = "batch join"
	BatchAggregated OriginKind = "batch aggregate"
)

var originPhrases = map[OriginKind]string{
	FromStream:    "stream",
	NewValues:     "new values of table",
	ClosedWindows: "closed windows of table",
	Changes:       "changes of table",
	Emitted:       "output of",
	WindowJoined:  "window join",
	LateRows:      "late rows of",
	Merged:        "merge of",
	BatchJoined:   "join of",
}

func (in Input) equal(other Input) bool {
	return slices.EqualFunc(in, other, func(a, b Origin) bool {
		return a.Kind == b.Kind && a.Name == b.Name && slices.Equal(a.Aggregators, b.Aggregators) && slices.Equal(a.Keys, b.Keys)
	})
}

func (in Input) String() string {
	var words []string
	for i, origin := range in {
		if i > 0 && in[i-1].Name != "" {
			words = append(words, "and")
		}
		words = append(words, origin.String())
	}
	return strings.Join(words, " ")
}

func (o Origin) String() string {
	if o.Kind == BatchAggregated {
		return fmt.Sprintf("%s by %v in each batch of", strings.Join(o.Aggregators, ", "), o.Keys)
	}
	return strings.TrimSpace(originPhrases[o.Kind] + " " + o.Name)
}
