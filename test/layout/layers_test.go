package layout

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// layers has the module's folders, from the top. Imports point down, and only down: the
// folders of one layer do not import each other. A folder covers all below it that is not listed itself.
var layers = [][]string{
	{"cmd/gale", "examples", "test"},
	{"trident", "kafka"},
	{engine},
	{"coordinator", "state", "ops"},
	{"core", "batch"},
	{leaves},
}

const (
	engine = "trident/internal"
	leaves = "internal"
)

// engineLayers is the same for the packages within the engine.
var engineLayers = [][]string{
	{"httpapi"},
	{"job"},
	{"plan"},
	{"catalog"},
	{"operator"},
	{"source", "deadletter", "call"},
	{"shuffle", "keyed", "sink"},
	{"late"},
	{"task", "table"},
	{"codec", "col", "keyindex", "replica"},
}

// spared has, for some folders, the lower ones that they must do without.
var spared = map[string][]string{
	"kafka": {engine, "state", "ops"},
	"state": {"core"},
	"ops":   {"core"},
}

// locate returns the folder of a table that covers a package, and its layer. The folder is empty if there is none.
func locate(table [][]string, dir string) (folder string, layer int) {
	for i, folders := range table {
		for _, candidate := range folders {
			if under(dir, candidate) && len(candidate) > len(folder) {
				folder = candidate
				layer = i
			}
		}
	}
	return folder, layer
}

func isLibrary(dir string) bool {
	_, layer := locate(layers, dir)
	return layer > 0
}

// pointsDown returns an error unless the import stays in a folder or goes to a lower layer.
func pointsDown(table [][]string, importer, used string) error {
	from, fromLayer := locate(table, importer)
	to, toLayer := locate(table, used)
	if from != to && toLayer <= fromLayer {
		return fmt.Errorf("%s is not below %s", to, from)
	}
	return nil
}

// checkImport says why one package may not import another.
func checkImport(importer, used string) error {
	from, _ := locate(layers, importer)
	to, _ := locate(layers, used)
	switch {
	case from == leaves:
		return fmt.Errorf("%s has only leaves", leaves)
	case slices.Contains(spared[from], to):
		return fmt.Errorf("%s does without %s", from, to)
	case isLibrary(importer) && under(used, cluster) && !under(importer, cluster):
		return fmt.Errorf("only a program chooses to link %s", cluster)
	case from == engine && to == engine:
		return pointsDown(engineLayers, strings.TrimPrefix(importer, engine+"/"), strings.TrimPrefix(used, engine+"/"))
	}
	return pointsDown(layers, importer, used)
}

func TestEveryPackageHasALayer(t *testing.T) {
	for dir := range packages(t) {
		folder, _ := locate(layers, dir)
		if folder == engine {
			folder, _ = locate(engineLayers, strings.TrimPrefix(dir, engine+"/"))
		}
		if folder == "" {
			t.Errorf("%s is in no layer; move it into a folder that is, or add it to the table here", dir)
		}
	}
}

// Tests are left out: one may use a rig from test, or drive its package from above.
func TestImportsPointDown(t *testing.T) {
	tree := packages(t)
	for _, dir := range slices.Sorted(maps.Keys(tree)) {
		for _, used := range tree[dir].uses() {
			if err := checkImport(dir, used); err != nil {
				t.Errorf("%s may not import %s: %v", dir, used, err)
			}
		}
	}
}

func TestWrongImportsAreRefused(t *testing.T) {
	for _, wrong := range [][2]string{
		{"batch", "ops"},
		{"state", "coordinator/protocol"},
		{"kafka", "trident/file"},
		{"kafka/internal/wire", "state"},
		{"trident/internal/plan", "trident"},
		{"trident/internal/sink", "trident/file"},
		{"trident/internal/task", "trident/internal/operator/window"},
		{"trident", "core/cluster/client"},
		{"core/coretest", "test/clustertest"},
		{"internal/suggest", "batch"},
		{"internal/suggest", "internal/short"},
	} {
		if checkImport(wrong[0], wrong[1]) == nil {
			t.Errorf("the rules let %s import %s", wrong[0], wrong[1])
		}
	}
}
