package dev

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/internal/atomicfile"
)

// What a cluster's folder holds.
const (
	// lockFile also marks the folder as a cluster's.
	lockFile         = "gale-dev.lock"
	clientFile       = "client.yaml"
	tokenFile        = "dashboard-token"
	portsFile        = "ports.json"
	credentialsDir   = "credentials"
	etcdDir          = "etcd"
	blobsDir         = "blobs"
	nimbusDir        = "nimbus"
	supervisorPrefix = "supervisor-"
)

// A folder is a cluster's, locked by this process.
type folder struct {
	dir  string
	lock *flock.Flock
}

func (f folder) in(names ...string) string {
	return filepath.Join(append([]string{f.dir}, names...)...)
}

func openFolder(dir string) (f folder, err error) {
	if f.dir, err = filepath.Abs(dir); err != nil {
		return f, err
	}
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return f, err
	}
	if err := f.makePrivate(); err != nil {
		return f, err
	}
	f.lock = flock.New(f.in(lockFile), flock.SetPermissions(0o600))
	if locked, err := f.lock.TryLock(); err != nil {
		return f, fmt.Errorf("lock %s: %w", f.dir, err)
	} else if !locked {
		return f, fmt.Errorf("another cluster is running in %s; stop it, or name another folder", f.dir)
	}
	if err := errors.Join(f.withdraw(), f.makeSecrets()); err != nil {
		return f, errors.Join(err, f.close())
	}
	return f, nil
}

// makePrivate refuses a folder that seems to have another use, which it would disturb.
func (f folder) makePrivate() error {
	info, err := os.Stat(f.dir)
	if err != nil {
		return err
	} else if !owned(info) {
		return fmt.Errorf("%s belongs to another user, who could read the credentials; name a folder of your own", f.dir)
	}
	entries, err := os.ReadDir(f.dir)
	if err != nil {
		return err
	}
	if !lo.SomeBy(entries, func(e fs.DirEntry) bool { return e.Name() == lockFile }) {
		shared := info.Mode().Perm()&0o077 != 0
		ours := []string{clientFile, tokenFile, portsFile, credentialsDir, etcdDir, blobsDir, nimbusDir}
		for _, e := range entries {
			if shared && e.IsDir() || lo.Contains(ours, e.Name()) || strings.HasPrefix(e.Name(), supervisorPrefix) {
				return fmt.Errorf("%s is not a cluster's folder, and has %q in it; name a new or empty one", f.dir, e.Name())
			}
		}
	}
	return os.Chmod(f.dir, 0o700)
}

// makeSecrets makes those that are missing. Each appears whole or not at all.
func (f folder) makeSecrets() error {
	if _, err := os.Stat(f.in(credentialsDir)); errors.Is(err, fs.ErrNotExist) {
		draft := f.in(credentialsDir + ".new")
		if err := errors.Join(os.RemoveAll(draft), cluster.MakeCredentials(draft)); err != nil {
			return err
		}
		if err := os.Rename(draft, f.in(credentialsDir)); err != nil {
			return err
		}
	}
	if token, _ := os.ReadFile(f.in(tokenFile)); len(token) > 0 { // any other trouble comes up again below
		return nil
	}
	return atomicfile.Write(f.in(tokenFile), []byte(rand.Text()+"\n"))
}

// withdraw removes the file that tells clients of the cluster.
func (f folder) withdraw() error { return os.RemoveAll(f.in(clientFile)) }

func (f folder) close() error { return f.lock.Unlock() }

// supervisorDirs has those of earlier runs too.
func (f folder) supervisorDirs() []string {
	entries, _ := os.ReadDir(f.dir) // a folder that has gone names no workers
	return lo.FilterMap(entries, func(e fs.DirEntry, _ int) (string, bool) {
		return f.in(e.Name()), e.IsDir() && strings.HasPrefix(e.Name(), supervisorPrefix)
	})
}

// settings returns those for clients, on which the daemons' build.
func (f folder) settings(p ports) cluster.Config {
	return cluster.Config{
		Etcd:  cluster.EtcdConfig{Endpoints: []string{"https://" + loopback(p.Etcd)}},
		Blobs: f.in(blobsDir), Credentials: f.in(credentialsDir),
	}
}

// daemons writes each one's settings. Nimbus is first.
func (f folder) daemons(config Config, base cluster.Config, p ports) (all []*daemon, _ error) {
	for i := range config.Supervisors + 1 {
		kind := "nimbus"
		name := nimbusDir
		settings := base
		if i == 0 {
			settings.Nimbus.Dashboard = cluster.DashboardConfig{Listen: loopback(p.Dashboard), TokenFile: f.in(tokenFile)}
		} else {
			kind = "supervisor"
			name = supervisorPrefix + strconv.Itoa(i)
			settings.Supervisor = cluster.SupervisorConfig{ID: "s" + strconv.Itoa(i), Slots: config.Slots}
		}
		settings.Dir = f.in(name)
		path := f.in(name + ".yaml")
		if err := writeSettings(path, settings); err != nil {
			return nil, err
		}
		all = append(all, &daemon{name: name, kind: kind, settings: path, command: config.Command})
	}
	return all, nil
}

func writeSettings(path string, settings cluster.Config) error {
	text, err := settings.Marshal()
	if err != nil {
		return err
	}
	return atomicfile.Write(path, text)
}
