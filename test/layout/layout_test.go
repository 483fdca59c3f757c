package layout

import (
	"encoding/json"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
)

// mayImport has the libraries' folders, each with the others that it may import. A folder's
// rule covers all below it, and also what it reaches by way of the top folder internal.
var mayImport = map[string][]string{
	"batch":       {},
	"ops":         {"batch"},
	"state":       {"batch"},
	"core":        {"batch"},
	"coordinator": {"batch", "core"},
	"kafka":       {"batch", "core", "coordinator"},
	"trident":     {"batch", "core", "coordinator", "ops", "state"},
}

// programs are the folders that stand where a user's code would.
var programs = []string{"cmd/gale", "examples"}

// cluster is the one library that may link clusterLibraries. No other imports it, so a
// program that does not ask for a cluster is spared them.
const cluster = "core/cluster"

var clusterLibraries = []string{"go.etcd.io", "google.golang.org/grpc", "gocloud.dev"}

func top(dir string) string { return strings.Split(dir, "/")[0] }

func isLibrary(dir string) bool { return lo.HasKey(mayImport, top(dir)) }

func TestEveryPackageHasAPlace(t *testing.T) {
	for dir := range packages(t) {
		if !isLibrary(dir) && !under(dir, programs...) && !under(dir, "internal", "test", "docs") {
			t.Errorf("%s is in none of the module's folders; move it into one, or give it a rule here", dir)
		}
	}
}

func TestLibrariesImportOnlyWhatTheyMay(t *testing.T) {
	tree := packages(t)
	for _, dir := range slices.Sorted(maps.Keys(tree)) {
		if !isLibrary(dir) {
			continue
		}
		allowed := append([]string{top(dir), "internal"}, mayImport[top(dir)]...)
		for used, importer := range reach(tree, dir) {
			if !under(used, allowed...) || under(used, cluster) && !under(dir, cluster) {
				t.Errorf("%s may not depend on %s, which %s imports", dir, used, importer)
			}
		}
	}
}

func TestProgramsUseOnlyThePublicAPI(t *testing.T) {
	for dir, p := range packages(t) {
		for _, used := range p.uses() {
			if under(dir, programs...) && isInternal(used) && !under(used, dir) {
				t.Errorf("%s imports %s, which a user's program could not", dir, used)
			}
		}
	}
}

func goCommand(t *testing.T, args ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = root, t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v", cmd, err)
	}
	return out
}

// This asks the go command, since another library could bring them in.
func TestOnlyTheClusterLinksItsLibraries(t *testing.T) {
	tree, linking := packages(t), 0
	for line := range strings.Lines(string(goCommand(t, "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./..."))) {
		names := strings.Fields(line)
		dir := strings.TrimPrefix(names[0], module+"/")
		library, links := lo.Find(names[1:], func(name string) bool { return under(name, clusterLibraries...) })
		switch {
		case !links:
		case under(dir, cluster) || !isLibrary(dir) && lo.HasKey(reach(tree, dir), cluster):
			linking++
		case !under(dir, "internal", "test"): // what a library takes from there shows in its own list
			t.Errorf("%s links %s, and is no user of %s", dir, library, cluster)
		}
	}
	if linking == 0 {
		t.Errorf("not even %s links any of %v; mend that list", cluster, clusterLibraries)
	}
}

func TestNoCgo(t *testing.T) {
	for dir, p := range packages(t) {
		if slices.Contains(importsOf(slices.Concat(p.code, p.tests)), "C") {
			t.Errorf("%s uses cgo, so it would need a C compiler", dir)
		}
	}
}

func TestNoReplace(t *testing.T) {
	var file struct{ Replace []json.RawMessage }
	if err := json.Unmarshal(goCommand(t, "mod", "edit", "-json"), &file); err != nil || len(file.Replace) > 0 {
		t.Errorf("go.mod must have no replace, which a module that depends on this one would ignore: %s, %v", file.Replace, err)
	}
}
