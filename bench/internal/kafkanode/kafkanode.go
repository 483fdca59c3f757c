// Package kafkanode runs an Apache Kafka node on loopback for a benchmark.
package kafkanode

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// A Node is a running broker.
type Node struct {
	Address string
	PID     int
	// script is the command that manages this node, less its last words.
	script []string
}

// Start starts a node whose files are in dir. Each setting is KEY=VALUE.
func Start(dir string, port int, settings ...string) (*Node, error) {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/galestream/gale").Output()
	if err != nil {
		return nil, fmt.Errorf("finding the repository; run this in its bench folder: %w", err)
	}
	script := filepath.Join(strings.TrimSpace(string(root)), ".ci", "kafka")
	n := &Node{Address: fmt.Sprint("127.0.0.1:", port), script: []string{script, "--port", strconv.Itoa(port), "--dir", dir}}
	for _, setting := range settings {
		n.script = append(n.script, "--set", setting)
	}
	if err := n.run("start"); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(dir, "kafka.pid"))
	if err == nil {
		n.PID, err = strconv.Atoi(strings.TrimSpace(string(text)))
	}
	if err != nil {
		return nil, errors.Join(err, n.Stop())
	}
	return n, nil
}

// Stop ends the node. Its files stay.
func (n *Node) Stop() error { return n.run("stop") }

func (n *Node) run(command string) error {
	cmd := exec.Command("bash", n.script...)
	cmd.Args = append(cmd.Args, command)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
