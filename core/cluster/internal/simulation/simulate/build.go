package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

const simulation = "core/cluster/internal/simulation"

// build compiles the simulation into dir, and returns the program. The runtime's
// patches go into an overlay, so no file of Go's is changed.
func build(dir string) (string, error) {
	places, err := exec.Command("go", "env", "GOROOT", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env: %w", err)
	}
	goroot, gomod, _ := strings.Cut(strings.TrimSpace(string(places)), "\n")
	goRuntime := filepath.Join(goroot, "src", "runtime")
	texts := map[string][]byte{filepath.Join(goRuntime, "turns.go"): turns}
	for _, p := range patches {
		if err := p.apply(texts, filepath.Join(goRuntime, p.file)); err != nil {
			return "", err
		}
	}
	overlay, err := writeOverlay(dir, texts)
	if err != nil {
		return "", err
	}
	program := filepath.Join(dir, "simulation")
	compile := exec.Command("go", "test", "-c", "-vet=off", "-tags=galesim", "-overlay", overlay, "-o", program, "./"+simulation)
	compile.Dir = filepath.Dir(gomod)
	compile.Stderr = os.Stderr
	return program, compile.Run()
}

func (p patch) apply(texts map[string][]byte, path string) (err error) {
	if texts[path] == nil {
		if texts[path], err = os.ReadFile(path); err != nil {
			return err
		}
	}
	if n := strings.Count(string(texts[path]), p.old); n != 1 {
		return fmt.Errorf("%s has %q %d times, not once; bring %s/simulate/runtime.go up to date with it (this is %s)", path, p.old, n, simulation, runtime.Version())
	}
	texts[path] = []byte(strings.Replace(string(texts[path]), p.old, p.new, 1))
	return nil
}

func writeOverlay(dir string, texts map[string][]byte) (string, error) {
	replace := map[string]string{}
	for path, text := range texts {
		replace[path] = filepath.Join(dir, strconv.Itoa(len(replace))+".go")
		if err := os.WriteFile(replace[path], text, 0o600); err != nil {
			return "", err
		}
	}
	overlay := filepath.Join(dir, "overlay.json")
	text, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		return "", err
	}
	return overlay, os.WriteFile(overlay, text, 0o600)
}
