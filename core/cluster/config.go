package cluster

import (
	"github.com/galestream/gale/core/cluster/internal/credentials"
	"github.com/galestream/gale/core/cluster/internal/settings"
)

// Config is the settings of a cluster's daemons, clients and workers, which
// docs/cluster-settings.md lists. Only Etcd.Endpoints and Blobs are required.
type Config = settings.Config

// The sections of a [Config].
type (
	// EtcdConfig says how to reach etcd.
	EtcdConfig = settings.Etcd
	// NimbusConfig holds the settings of that daemon.
	NimbusConfig = settings.Nimbus
	// DashboardConfig says where Nimbus serves the cluster's pages, and to whom.
	DashboardConfig = settings.Dashboard
	// SupervisorConfig holds the settings of that daemon.
	SupervisorConfig = settings.Supervisor
	// WorkerConfig holds the settings of worker processes.
	WorkerConfig = settings.Worker
	// TopologyConfig holds what applies to a topology that was not given its own.
	TopologyConfig = settings.Topology
	// Size is a number of bytes.
	Size = settings.Size
)

// LoadConfig reads a YAML file, checks it and fills in the defaults. Paths in it are relative to its folder.
func LoadConfig(path string) (Config, error) { return settings.Load(path) }

// ConfigFromEnv returns the settings in the file GALE_CONFIG, if that is set, overridden by
// GALE_ETCD, GALE_ETCD_INSECURE, GALE_BLOBS, GALE_CREDENTIALS, GALE_DIR, GALE_WORKERS, GALE_LISTEN and GALE_ADVERTISE.
func ConfigFromEnv() (Config, error) { return settings.FromEnv() }

// MakeCredentials writes ca.crt, tls.crt and tls.key into a private folder. Whoever holds them
// may do anything on the cluster. etcd can use them too, for clients and peers, on loopback and
// on the given hosts. It fails with [io/fs.ErrExist] unless dir is missing or empty.
func MakeCredentials(dir string, hosts ...string) error { return credentials.Make(dir, hosts...) }
