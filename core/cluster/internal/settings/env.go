package settings

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// FromEnv returns the settings in the file GALE_CONFIG, if that is set, overridden
// by the other variables. Their paths are relative to the current folder.
func FromEnv() (c Config, err error) {
	path := os.Getenv("GALE_CONFIG")
	lines := map[string]int{}
	if path != "" {
		if c, lines, err = read(path); err != nil {
			return Config{}, err
		}
		c.resolvePaths(filepath.Dir(path), new(mistakes)) // mistakes are found again below
	}
	var endpoints, workers, insecure string
	variables := map[string]string{}
	for _, v := range []struct {
		name, key string
		field     *string
	}{
		{"GALE_ETCD", "etcd.endpoints", &endpoints}, {"GALE_BLOBS", "blobs", &c.Blobs},
		{"GALE_CREDENTIALS", "credentials", &c.Credentials}, {"GALE_DIR", "dir", &c.Dir},
		{"GALE_LISTEN", "worker.listen", &c.Worker.Listen}, {"GALE_ADVERTISE", "worker.advertise", &c.Worker.Advertise},
		{"GALE_WORKERS", "topology.workers", &workers}, {"GALE_ETCD_INSECURE", "etcd.insecure", &insecure},
	} {
		if value := strings.TrimSpace(os.Getenv(v.name)); value != "" {
			*v.field, variables[v.key] = value, v.name
		}
	}
	if endpoints != "" {
		c.Etcd.Endpoints = []string{endpoints}
	}
	if workers != "" {
		if c.Topology.Workers, err = strconv.Atoi(workers); err != nil {
			return Config{}, fmt.Errorf("GALE_WORKERS is %q; give a whole number", workers)
		}
	}
	if insecure != "" {
		c.Etcd.Insecure, err = strconv.ParseBool(insecure)
		if err != nil {
			return Config{}, fmt.Errorf("GALE_ETCD_INSECURE is %q; give true or false", insecure)
		}
	}
	var errs []error
	for _, m := range c.resolve(".") {
		errs = append(errs, fmt.Errorf("%s: %w", cmp.Or(variables[m.key], place(path, lines[m.key]), "the environment"), m))
	}
	return c, errors.Join(errs...)
}
