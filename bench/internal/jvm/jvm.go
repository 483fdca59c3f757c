// Package jvm builds the peers' jobs in Java.
package jvm

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// ClassPath compiles a module of bench/peers/jvm in the repository at root, and returns its class path.
func ClassPath(ctx context.Context, root, module string) (string, error) {
	project := filepath.Join(root, "bench", "peers", "jvm")
	maven := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "--file", project, "--projects", module, "--also-make", "compile")
	if out, err := maven.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s, which needs Maven and JDK 17 or later: %w\n%s", module, err, out)
	}
	target := filepath.Join(project, module, "target")
	libraries, err := os.ReadFile(filepath.Join(target, "classpath"))
	return filepath.Join(target, "classes") + ":" + string(libraries), err
}
