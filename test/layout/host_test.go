package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strconv"
	"testing"

	"github.com/samber/lo"
)

// processWide has, by package, the functions that tune or end the whole process. That is a program's business.
var processWide = map[string][]string{
	"runtime":               {"GOMAXPROCS", "SetDefaultGOMAXPROCS", "GC"},
	"runtime/debug":         {"SetGCPercent", "SetMemoryLimit", "SetMaxStack", "SetMaxThreads", "FreeOSMemory"},
	"os":                    {"Exit", "Chdir", "Setenv", "Unsetenv", "Clearenv"},
	"os/signal":             {"Notify", "NotifyContext", "Ignore", "Reset"},
	"log":                   {"Fatal", "Fatalf", "Fatalln", "SetOutput"},
	"log/slog":              {"SetDefault"},
	"syscall":               {"Exit", "Setpriority", "Setrlimit", "Umask"},
	"golang.org/x/sys/unix": {"Exit", "Setpriority", "Setrlimit", "Umask", "SchedSetAttr", "SchedSetaffinity"},
}

// onRequest has the files that make such calls, but only when the program has asked for them.
var onRequest = map[string][]string{
	"core/background_linux.go":           {"unix.SchedSetAttr"},        // Config.Background
	"core/cluster/cluster.go":            {"os.Exit"},                  // cluster.FromEnv, when Nimbus only checks a submission
	"core/cluster/internal/shim/shim.go": {"os.Exit", "signal.Notify"}, // supervisor.Init
}

// hostChanges returns a file's uses of processWide, apart from the allowed ones. Nothing is
// allowed in an init function or a variable's value, which run when the package is merely imported.
// Those may not look at os.Args either, as one that takes over the process would.
func hostChanges(file *ast.File, allowed []string) []string {
	imported := map[string]string{}
	for _, spec := range file.Imports {
		importPath := lo.Must(strconv.Unquote(spec.Path.Value))
		name := path.Base(importPath)
		if spec.Name != nil {
			name = spec.Name.Name
		}
		imported[name] = importPath
	}
	var found []string
	for _, decl := range file.Decls {
		function, isFunction := decl.(*ast.FuncDecl)
		onImport := !isFunction || function.Recv == nil && function.Name.Name == "init"
		ast.Inspect(decl, func(node ast.Node) bool {
			if readsGOMAXPROCS(node) {
				return false
			}
			selector, ok := node.(*ast.SelectorExpr)
			if !ok {
				return true
			}
			qualifier, ok := selector.X.(*ast.Ident)
			if !ok {
				return true
			}
			importPath := imported[qualifier.Name]
			name := path.Base(importPath) + "." + selector.Sel.Name
			changes := slices.Contains(processWide[importPath], selector.Sel.Name)
			if changes && !slices.Contains(allowed, name) || onImport && (changes || name == "os.Args") {
				found = append(found, name)
			}
			return true
		})
	}
	return found
}

// readsGOMAXPROCS reports whether node is the call GOMAXPROCS(0), which changes nothing.
func readsGOMAXPROCS(node ast.Node) bool {
	call, ok := node.(*ast.CallExpr)
	if !ok || len(call.Args) != 1 {
		return false
	}
	selector, isSelector := call.Fun.(*ast.SelectorExpr)
	argument, isLiteral := call.Args[0].(*ast.BasicLit)
	return isSelector && isLiteral && selector.Sel.Name == "GOMAXPROCS" && argument.Value == "0"
}

func TestLibrariesLeaveTheProcessAlone(t *testing.T) {
	for dir, p := range packages(t) {
		for _, file := range p.code {
			if !isLibrary(dir) || file.Name.Name == "main" {
				continue
			}
			for _, name := range hostChanges(file, onRequest[fileName(file)]) {
				t.Errorf("%s uses %s; leave that to the program", fileName(file), name)
			}
		}
	}
}

func TestChangesToTheProcessAreFound(t *testing.T) {
	const source = `package p
import ("os"; "runtime"; gc "runtime/debug")
var before = gc.SetGCPercent(50)
func init() { if os.Args[0] == "x" { os.Exit(0) } }
func asked() { _ = os.Args; os.Exit(runtime.GOMAXPROCS(0)) }
func tune() { runtime.GOMAXPROCS(8) }`
	file := lo.Must(parser.ParseFile(token.NewFileSet(), "", source, 0))
	got := hostChanges(file, []string{"os.Exit"})
	if want := []string{"debug.SetGCPercent", "os.Args", "os.Exit", "runtime.GOMAXPROCS"}; !slices.Equal(got, want) {
		t.Errorf("found %v, want %v", got, want)
	}
}
