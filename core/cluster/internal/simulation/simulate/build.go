package main

import (
	"embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

//go:embed added
var addedFiles embed.FS

// build compiles the simulation into dir, with more patches than its own, and returns the program.
// The patches go into an overlay, so no file of Go's or of the module is changed.
func build(dir string, more ...patch) (string, error) {
	places, err := exec.Command("go", "env", "GOROOT", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env: %w", err)
	}
	goroot, gomod, _ := strings.Cut(strings.TrimSpace(string(places)), "\n")
	module := filepath.Dir(gomod)
	locate := func(path string) string {
		if rest, ok := strings.CutPrefix(path, "$GOROOT"); ok {
			return filepath.Join(goroot, rest)
		}
		return filepath.Join(module, path)
	}

	texts := map[string][]byte{}
	for name, path := range added {
		if texts[locate(path)], err = addedFiles.ReadFile("added/" + name); err != nil {
			return "", err
		}
	}
	for _, p := range slices.Concat(seeding, rigging, more) {
		if err := p.apply(texts, locate(p.path)); err != nil {
			return "", err
		}
	}
	overlay, err := writeOverlay(dir, texts)
	if err != nil {
		return "", err
	}
	program := filepath.Join(dir, "simulation")
	compile := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", program, "./"+simulation)
	compile.Dir, compile.Stderr = module, os.Stderr
	return program, compile.Run()
}

func (p patch) apply(texts map[string][]byte, path string) (err error) {
	if texts[path] == nil {
		if texts[path], err = os.ReadFile(path); err != nil {
			return err
		}
	}
	if n := strings.Count(string(texts[path]), p.old); n != 1 {
		return fmt.Errorf("%s has %q %d times, not once; bring %s/simulate/patches.go up to date with it (this is %s)", path, p.old, n, simulation, runtime.Version())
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
