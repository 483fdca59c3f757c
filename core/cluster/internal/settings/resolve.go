package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/core"
)

var (
	namePattern = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9_-])?$`)
	rootPattern = regexp.MustCompile(`^(/[A-Za-z0-9_-]+)+$`)
)

// CheckName refuses a name that could not be part of a key, a blob's name and a path.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%.80q cannot be a name on a cluster; use 1 to 63 letters, digits, dashes, underscores and inner dots, and begin with a letter or digit", name)
	}
	return nil
}

// A mistake is a wrong setting. It has the key so that a file's line can be named.
type mistake struct{ key, problem string }

func (m mistake) Error() string { return m.key + " " + m.problem }

type mistakes []mistake

func (m *mistakes) add(key, format string, args ...any) {
	*m = append(*m, mistake{key, fmt.Sprintf(format, args...)})
}

// Resolve checks c, fills in its defaults and makes its paths absolute. Doing so twice changes nothing.
func (c Config) Resolve() (Config, error) {
	var errs []error
	for _, m := range c.resolve(".") {
		errs = append(errs, fmt.Errorf("the cluster setting %w", m))
	}
	return c, errors.Join(errs...)
}

// LocalDir returns Dir, or else a folder in the user's cache.
func (c Config) LocalDir() (string, error) {
	if c.Dir != "" {
		return c.Dir, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("there is no default local folder, as %w; set dir or GALE_DIR", err)
	}
	return filepath.Join(cache, "gale", "cluster"), nil
}

func (c *Config) resolve(base string) (m mistakes) {
	c.resolvePaths(base, &m)
	c.resolveEtcd(&m)
	c.resolveLimits(&m)
	for _, a := range []struct{ key, value string }{
		{"nimbus.listen", c.Nimbus.Listen}, {"nimbus.advertise", c.Nimbus.Advertise},
		{"nimbus.dashboard.listen", c.Nimbus.Dashboard.Listen},
		{"worker.listen", c.Worker.Listen}, {"worker.advertise", c.Worker.Advertise},
	} {
		if host, _, err := SplitAddress(a.value); err != nil {
			m.add(a.key, "is wrong: %v", err)
		} else if strings.HasSuffix(a.key, "advertise") && host != "" && isWildcard(host) {
			m.add(a.key, "is %q, which others cannot dial; give this machine's address or name", a.value)
		}
	}
	if err := CheckName(c.Supervisor.ID); err != nil && c.Supervisor.ID != "" {
		m.add("supervisor.id", "is wrong: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Supervisor.Env)) {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			m.add("supervisor.env", "has %q, which cannot name a variable; write NAME: value", name)
		}
	}
	return m
}

func (c *Config) resolvePaths(base string, m *mistakes) {
	absolute := func(key string, path *string) {
		var err error
		var from string
		switch rest, atHome := strings.CutPrefix(*path, "~/"); {
		case *path == "" || filepath.IsAbs(*path):
			return
		case atHome:
			*path = rest
			from, err = os.UserHomeDir()
		default:
			from, err = filepath.Abs(base)
		}
		if err != nil {
			m.add(key, "is not an absolute path, and %v", err)
		}
		*path = filepath.Join(from, *path)
	}
	absolute("credentials", &c.Credentials)
	absolute("dir", &c.Dir)
	absolute("etcd.ca", &c.Etcd.CA)
	absolute("etcd.cert", &c.Etcd.Cert)
	absolute("etcd.key", &c.Etcd.Key)
	absolute("etcd.password_file", &c.Etcd.PasswordFile)
	absolute("nimbus.dashboard.token_file", &c.Nimbus.Dashboard.TokenFile)

	switch u, err := url.Parse(c.Blobs); {
	case c.Blobs == "":
		m.add("blobs", "is missing; give a folder that all machines share or an s3:// URL, in the file or in GALE_BLOBS")
	case !strings.Contains(c.Blobs, "://") && !strings.HasPrefix(c.Blobs, "s3:"):
		absolute("blobs", &c.Blobs)
	case err == nil && u.Scheme == "s3" && u.Host != "" && u.User == nil:
	case err == nil && u.Scheme == "file" && (u.Host == "" || u.Host == ".") && u.Path != "":
		c.Blobs = filepath.Join(u.Host, filepath.FromSlash(u.Path), u.Query().Get("prefix"))
		absolute("blobs", &c.Blobs)
	default:
		m.add("blobs", "must be a folder, file:///FOLDER or s3://BUCKET, with any keys in the AWS variables")
	}
}

func (c *Config) resolveEtcd(m *mistakes) {
	e := &c.Etcd
	scheme := "http"
	if c.Credentials != "" || e.CA != "" || e.Cert != "" {
		scheme = "https"
	}
	var endpoints []string
	schemes := map[string]bool{}
	for _, endpoint := range splitList(strings.Join(e.Endpoints, ",")) {
		if !strings.Contains(endpoint, "://") {
			endpoint = scheme + "://" + endpoint
		}
		u, err := url.Parse(endpoint)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || u.User != nil {
			m.add("etcd.endpoints", "has an element (number %d) that is not like https://HOST:2379", len(endpoints)+1)
			return
		}
		schemes[u.Scheme] = true
		endpoints = append(endpoints, u.Scheme+"://"+net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "2379")))
	}
	e.Endpoints = endpoints
	switch {
	case len(endpoints) == 0:
		m.add("etcd.endpoints", "is missing; give etcd's URLs, in the file or in GALE_ETCD")
	case len(schemes) > 1:
		m.add("etcd.endpoints", "mixes http and https; use one for all")
	case schemes["http"] && (e.CA != "" || e.Cert != ""):
		m.add("etcd.endpoints", "uses http, so etcd.ca and etcd.cert would protect nothing; use https")
	}

	e.Root = "/" + strings.Trim(cmp.Or(e.Root, "gale"), "/")
	if !rootPattern.MatchString(e.Root) {
		m.add("etcd.root", "is %q; use letters, digits, dashes and underscores between slashes, as in /gale/test", e.Root)
	}
	if (e.Cert == "") != (e.Key == "") {
		m.add("etcd.cert", "and etcd.key go together; give both or neither")
	}
	if (e.User == "") != (e.PasswordFile == "") {
		m.add("etcd.user", "and etcd.password_file go together; give both or neither")
	}
}

func splitList(text string) []string {
	return strings.Fields(strings.ReplaceAll(text, ",", " "))
}

func atLeast[T ~int | ~int64](m *mistakes, key string, value *T, standard, least T) {
	*value = cmp.Or(*value, standard)
	if *value < least {
		m.add(key, "is %v; use at least %v", *value, least)
	}
}

func (c *Config) resolveLimits(m *mistakes) {
	const moment = 10 * time.Millisecond
	// etcd grants no shorter lease at its default election timeout.
	atLeast(m, "etcd.session_timeout", &c.Etcd.SessionTimeout, 5*time.Second, 2*time.Second)
	atLeast(m, "etcd.connect_timeout", &c.Etcd.ConnectTimeout, 20*time.Second, moment)
	atLeast(m, "blob_timeout", &c.BlobTimeout, 30*time.Second, moment)

	n := &c.Nimbus
	s := &c.Supervisor
	w := &c.Worker
	t := &c.Topology
	atLeast(m, "nimbus.launch_timeout", &n.LaunchTimeout, 2*time.Minute, moment)
	atLeast(m, "nimbus.supervisor_timeout", &n.SupervisorTimeout, 30*time.Second, moment)
	atLeast(m, "nimbus.monitor_period", &n.MonitorPeriod, 10*time.Second, moment)
	atLeast(m, "nimbus.max_binary_size", &n.MaxBinarySize, 1<<30, 1<<10)
	atLeast(m, "supervisor.slots", &s.Slots, 4, 1)
	atLeast(m, "supervisor.worker_start_timeout", &s.WorkerStartTimeout, 2*time.Minute, moment)
	atLeast(m, "supervisor.stop_timeout", &s.StopTimeout, time.Minute, moment)
	atLeast(m, "supervisor.log_size", &s.LogSize, 16<<20, 1<<10)
	atLeast(m, "worker.wait", &w.Wait, 5*time.Second, moment)
	atLeast(m, "worker.start_wait", &w.StartWait, 30*time.Second, moment)
	atLeast(m, "worker.drain_timeout", &w.DrainTimeout, 45*time.Second, moment)

	atLeast(m, "topology.workers", &t.Workers, 0, 0)
	atLeast(m, "topology.ackers", &t.Ackers, 0, core.NoAckers)
	atLeast(m, "topology.max_spout_pending", &t.MaxSpoutPending, 0, 0)
	atLeast(m, "topology.queue_size", &t.QueueSize, 0, 0)
	atLeast(m, "topology.max_task_parallelism", &t.MaxTaskParallelism, 0, 0)
	atLeast(m, "topology.sample_every", &t.SampleEvery, 0, 0)
	if t.MessageTimeout != 0 && t.MessageTimeout != core.NoTimeout {
		atLeast(m, "topology.message_timeout", &t.MessageTimeout, 0, time.Millisecond)
	}
	if t.Workers > MaxWorkers {
		m.add("topology.workers", "is %d; use at most %d", t.Workers, MaxWorkers)
	}
	for _, component := range slices.Sorted(maps.Keys(t.Executors)) {
		atLeast(m, "topology.executors."+component, new(t.Executors[component]), 0, 1)
	}
}
