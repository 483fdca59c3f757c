package process

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// UseCheckout makes every later Build take Gale from another checkout, and only the
// benchmarks from this one. It keeps a Go workspace for that in dir.
func UseCheckout(dir, checkout string) error {
	listed, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/galestream/gale/bench").Output()
	if err != nil {
		return fmt.Errorf("finding the repository; run this in its bench folder: %w", err)
	}
	bench := strings.TrimSpace(string(listed))
	checkout, err = filepath.Abs(checkout)
	if err != nil {
		return err
	}
	workspace, err := filepath.Abs(filepath.Join(dir, "go.work"))
	if err != nil {
		return err
	}
	if err := os.WriteFile(workspace, fmt.Appendf(nil, "go 1.26.0\n\nuse %q\nuse %q\n", bench, checkout), 0o644); err != nil {
		return err
	}
	sums, err := os.ReadFile(filepath.Join(bench, "go.work.sum"))
	if err != nil {
		return err
	}
	if err := os.WriteFile(workspace+".sum", sums, 0o644); err != nil {
		return err
	}
	return os.Setenv("GOWORK", workspace)
}
