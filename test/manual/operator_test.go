package manual

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"
)

// addsToGale reports whether a block is a file of Gale's own module, and not of a user's program.
func (b block) addsToGale() bool { return strings.HasPrefix(b.file, "trident/") }

func TestTheExampleOperatorIsShortAndPassesItsTest(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	overlay := map[string]string{}
	lines := 0
	for i, b := range readPage("CONTRIBUTING.md").blocks {
		if !b.addsToGale() {
			continue
		}
		saved := filepath.Join(dir, fmt.Sprint(i, ".go"))
		lo.Must0(os.WriteFile(saved, []byte(b.text), 0o600))
		overlay[filepath.Join(root, b.file)] = saved
		if !strings.HasSuffix(b.file, "_test.go") {
			lines += strings.Count(b.text, "\n")
		}
	}
	if lines >= 100 {
		t.Errorf("the operator takes %d lines", lines)
	}
	settings := filepath.Join(dir, "overlay.json")
	lo.Must0(os.WriteFile(settings, lo.Must(json.Marshal(map[string]any{"Replace": overlay})), 0o600))
	// The package's folder does not exist, so the go command cannot run the test there.
	program := filepath.Join(dir, "changed.test")
	goTool("test", "-c", "-vet=off", "-overlay", settings, "-o", program, "./trident/internal/operator/changed")
	out, err := exec.CommandContext(t.Context(), program, "-test.v").CombinedOutput()
	if err != nil || !bytes.Contains(out, []byte("--- PASS")) {
		t.Fatalf("%v\n%s", err, out)
	}
}
