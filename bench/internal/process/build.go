package process

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// Build compiles a main package into dir and returns the program's path.
func Build(dir, pkg string) (string, error) { return BuildFrom("", dir, pkg) }

// BuildFrom is like Build, but takes Gale from another checkout, and only the benchmarks
// from this one. An empty checkout stands for this one.
func BuildFrom(checkout, dir, pkg string) (string, error) {
	program := filepath.Join(dir, path.Base(pkg))
	cmd := exec.Command("go", "build", "-o", program, pkg)
	if checkout != "" {
		workspace, err := writeWorkspace(checkout, dir)
		if err != nil {
			return "", err
		}
		cmd.Env = append(os.Environ(), "GOWORK="+workspace)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return program, nil
}

// writeWorkspace returns the path of a Go workspace of the benchmarks and a checkout.
func writeWorkspace(checkout, dir string) (string, error) {
	listed, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/galestream/gale/bench").Output()
	if err != nil {
		return "", fmt.Errorf("finding the repository; run this in its bench folder: %w", err)
	}
	bench := strings.TrimSpace(string(listed))
	checkout, err = filepath.Abs(checkout)
	if err != nil {
		return "", err
	}
	// Under the name go.work, it would apply to any go command that is run in dir.
	workspace, err := filepath.Abs(filepath.Join(dir, "checkout.work"))
	if err != nil {
		return "", err
	}
	sums, err := os.ReadFile(filepath.Join(bench, "go.work.sum"))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	if err := os.WriteFile(workspace+".sum", sums, 0o644); err != nil {
		return "", err
	}
	return workspace, os.WriteFile(workspace, fmt.Appendf(nil, "go 1.26.0\n\nuse %q\nuse %q\n", bench, checkout), 0o644)
}
