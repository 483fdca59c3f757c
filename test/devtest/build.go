// Package devtest tests a cluster as its users meet it: real binaries, started by
// "gale dev" on loopback, and steered by the gale command.
//
//	func TestMain(m *testing.M) { os.Exit(devtest.Main(m)) }
//
//	c := devtest.Start(t, "--supervisors", "3")
//	c.Must("submit", "--workers", "2", "words", devtest.Build(t, "examples/wordcount"), "--", input)
//	words := c.Await("words", "active", 2)
package devtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const module = "github.com/galestream/gale/"

var built struct {
	sync.Mutex
	dir string
}

// Main runs the tests, and then removes the programs that they have built.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "gale-programs-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer func() { _ = os.RemoveAll(dir) }() // the tests' result matters more
	built.dir = dir
	return m.Run()
}

// Build returns the program of a package of this module, such as "cmd/gale". It builds each once.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	built.Lock()
	defer built.Unlock()
	if built.dir == "" {
		t.Fatal("TestMain must call devtest.Main")
	}
	program := filepath.Join(built.dir, strings.ReplaceAll(pkg, "/", "-"))
	if _, err := os.Stat(program); err == nil {
		return program
	}
	if err := BuildTo(program, pkg); err != nil {
		t.Fatal(err)
	}
	return program
}

// BuildTo writes the program of a package of this module to a path.
func BuildTo(path, pkg string) error {
	// This copies the program in place of running it. Unlike "go build", "go run" keeps what
	// it has linked in Go's cache, so all packages' tests share one link.
	output, err := exec.Command("go", "run", "-buildvcs=false", "-exec", "cp", module+pkg, path).CombinedOutput()
	if err != nil {
		return fmt.Errorf("build %s: %w\n%s", pkg, err, output)
	}
	return nil
}
