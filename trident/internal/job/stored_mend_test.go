package job

import (
	"slices"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/catalog"
)

// A new table of the same name would go on from the frontier.
func TestDroppedTableLeavesNoFrontier(t *testing.T) {
	store := lo.Must(state.Open(t.TempDir(), state.Options{}))
	defer func() { lo.Must0(store.Close()) }()
	s := &Stored{store: store}
	s.catalog.Tables = map[string]catalog.Table{"dropped": {}, "kept": {}}
	s.last.Time.Behind = map[string]protocol.Frontier{"dropped": {Through: 1}, "kept": {Through: 2}}

	lo.Must(s.DropTables("dropped"))
	behind := catalog.Names(lo.Must(lastRecord(store)).Time.Behind)
	if !slices.Equal(behind, []string{"kept"}) {
		t.Errorf("the commit record has the frontiers of %v", behind)
	}
}
