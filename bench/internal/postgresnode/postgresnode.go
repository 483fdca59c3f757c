// Package postgresnode runs a PostgreSQL server on loopback for a benchmark.
package postgresnode

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// A Node is a running server.
type Node struct {
	// URL is its connection string.
	URL string
	dir string
	// script is the command that manages this node, less its last word.
	script []string
}

// Start starts an empty server. Its files are in the system's temporary folder, since
// for root it runs as another user, who may be unable to reach the benchmark's own.
func Start(port int) (*Node, error) {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/galestream/gale").Output()
	if err != nil {
		return nil, fmt.Errorf("finding the repository; run this in its bench folder: %w", err)
	}
	dir, err := os.MkdirTemp("", "gale-bench-postgres-")
	if err != nil {
		return nil, err
	}
	script := filepath.Join(strings.TrimSpace(string(root)), ".ci", "postgres")
	n := &Node{dir: dir, script: []string{script, "--port", strconv.Itoa(port), "--dir", dir}}
	if _, err := n.run("start"); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	n.URL, err = n.run("url")
	if err != nil {
		return nil, errors.Join(err, n.Stop())
	}
	return n, nil
}

// Stop ends the server and removes its files.
func (n *Node) Stop() error {
	if _, err := n.run("stop"); err != nil {
		return err
	}
	return os.RemoveAll(n.dir)
}

func (n *Node) run(command string) (string, error) {
	var complaints strings.Builder
	cmd := exec.Command("bash", n.script...)
	cmd.Args = append(cmd.Args, command)
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &complaints)
	}
	return strings.TrimSpace(string(out)), nil
}
