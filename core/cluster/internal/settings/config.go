// Package settings is the one configuration of a cluster's daemons, clients and workers.
package settings

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/galestream/gale/core/provider"
)

// MaxWorkers is the most workers that an epoch has: one for each shard.
const MaxWorkers = 256

// Config is a cluster's settings. Only Etcd.Endpoints and Blobs are required:
// [Config.Resolve] gives every other field that is zero its default.
type Config struct {
	Etcd Etcd `yaml:"etcd,omitempty"`
	// Blobs is a folder that all machines share, or a file:// or s3:// URL.
	Blobs string `yaml:"blobs,omitempty"`
	// BlobTimeout is how long a call to the blob store may make no progress.
	BlobTimeout time.Duration `yaml:"blob_timeout,omitempty"`
	// Credentials is the folder with the cluster's certificates.
	Credentials string `yaml:"credentials,omitempty"`
	// Dir is this machine's own folder. [Config.LocalDir] gives the default.
	Dir string `yaml:"dir,omitempty"`

	Nimbus     Nimbus     `yaml:"nimbus,omitempty"`
	Supervisor Supervisor `yaml:"supervisor,omitempty"`
	Worker     Worker     `yaml:"worker,omitempty"`
	Topology   Topology   `yaml:"topology,omitempty"`
}

// Etcd says how to reach etcd.
type Etcd struct {
	Endpoints []string `yaml:"endpoints,omitempty"`
	// Root begins every key and every blob's name, so that clusters can share both stores.
	Root string `yaml:"root,omitempty"`
	// SessionTimeout is how long a silent worker or leading Nimbus keeps its place.
	SessionTimeout time.Duration `yaml:"session_timeout,omitempty"`
	// ConnectTimeout is how long a process that starts waits for etcd's first answer.
	ConnectTimeout time.Duration `yaml:"connect_timeout,omitempty"`
	// Compact says whether workers discard etcd's history, which is that of all keys.
	// Unless it is set, they do so in an etcd that has no keys but Gale's.
	Compact *bool `yaml:"compact,omitempty"`
	// Insecure lets secrets cross plain HTTP to an etcd on another machine.
	Insecure bool `yaml:"insecure,omitempty"`

	// CA, Cert and Key are PEM files, for an etcd that does not use the cluster's credentials.
	CA   string `yaml:"ca,omitempty"`
	Cert string `yaml:"cert,omitempty"`
	Key  string `yaml:"key,omitempty"`

	User         string `yaml:"user,omitempty"`
	PasswordFile string `yaml:"password_file,omitempty"`
}

// Nimbus holds the settings of that daemon.
type Nimbus struct {
	// Listen and Advertise are for [Config.Listen].
	Listen    string `yaml:"listen,omitempty"`
	Advertise string `yaml:"advertise,omitempty"`
	// LaunchTimeout is how long a submission's check, or a worker's first start, may take.
	LaunchTimeout time.Duration `yaml:"launch_timeout,omitempty"`
	// SupervisorTimeout is how long a supervisor may be silent before it counts as lost.
	SupervisorTimeout time.Duration `yaml:"supervisor_timeout,omitempty"`
	// MonitorPeriod is how often assignments are looked over when nothing has changed.
	MonitorPeriod time.Duration `yaml:"monitor_period,omitempty"`
	// Reassign, which is on unless set, moves the workers of a lost supervisor.
	Reassign      *bool     `yaml:"reassign,omitempty"`
	MaxBinarySize Size      `yaml:"max_binary_size,omitempty"`
	Dashboard     Dashboard `yaml:"dashboard,omitempty"`
}

// Reassigns reports whether Nimbus moves the workers of a lost supervisor.
func (n Nimbus) Reassigns() bool { return n.Reassign == nil || *n.Reassign }

// Dashboard says where Nimbus serves the cluster's pages, and to whom.
type Dashboard struct {
	// Listen is host:port. Without it there are no pages.
	Listen    string `yaml:"listen,omitempty"`
	TokenFile string `yaml:"token_file,omitempty"`
	// Hosts lists the DNS names by which browsers reach the pages.
	Hosts []string `yaml:"hosts,omitempty"`
}

// Supervisor holds the settings of that daemon.
type Supervisor struct {
	// ID names the supervisor in the cluster. If it is empty, the supervisor chooses.
	ID    string `yaml:"id,omitempty"`
	Slots int    `yaml:"slots,omitempty"`
	// WorkerStartTimeout is how long a worker may take to register.
	WorkerStartTimeout time.Duration `yaml:"worker_start_timeout,omitempty"`
	// StopTimeout is how long a worker may take to drain and exit before it is killed.
	StopTimeout time.Duration `yaml:"stop_timeout,omitempty"`
	// Env is added to each worker's environment.
	Env map[string]string `yaml:"env,omitempty"`
	// LogSize is the size at which a worker's log is rotated.
	LogSize Size `yaml:"log_size,omitempty"`
}

// Worker holds the settings of worker processes.
type Worker struct {
	// Listen and Advertise are for [Config.Listen]. A port is that of links; HTTP takes the next.
	Listen    string `yaml:"listen,omitempty"`
	Advertise string `yaml:"advertise,omitempty"`
	// Wait is how long the others wait for a missing worker before they go on without it.
	Wait time.Duration `yaml:"wait,omitempty"`
	// StartWait takes the place of Wait at the first start, an upgrade and a rebalance.
	StartWait time.Duration `yaml:"start_wait,omitempty"`
	// DrainTimeout is how long an epoch lasts once it drains.
	DrainTimeout time.Duration `yaml:"drain_timeout,omitempty"`
}

// Topology holds what applies to a topology that was not given its own. Zero leaves
// the choice to the program. The fields after Workers are those of [provider.Settings].
type Topology struct {
	Workers            int            `yaml:"workers,omitempty"`
	Ackers             int            `yaml:"ackers,omitempty"`
	MessageTimeout     time.Duration  `yaml:"message_timeout,omitempty"`
	MaxSpoutPending    int            `yaml:"max_spout_pending,omitempty"`
	QueueSize          int            `yaml:"queue_size,omitempty"`
	MaxTaskParallelism int            `yaml:"max_task_parallelism,omitempty"`
	SampleEvery        int            `yaml:"sample_every,omitempty"`
	Debug              bool           `yaml:"debug,omitempty"`
	Executors          map[string]int `yaml:"executors,omitempty"`
}

// Settings returns the defaults as a topology takes them.
func (t Topology) Settings() provider.Settings {
	return provider.Settings{
		Ackers: t.Ackers, MessageTimeout: t.MessageTimeout, MaxSpoutPending: t.MaxSpoutPending,
		QueueSize: t.QueueSize, MaxTaskParallelism: t.MaxTaskParallelism, SampleEvery: t.SampleEvery,
		Debug: t.Debug, Executors: t.Executors,
	}
}

// Size is a number of bytes, which a file gives as in 512MiB.
type Size int64

func (s Size) String() string { return humanize.IBytes(uint64(s)) }

// MarshalYAML writes the size without rounding it.
func (s Size) MarshalYAML() (any, error) {
	if s%humanize.MiByte == 0 {
		return fmt.Sprintf("%dMiB", s/humanize.MiByte), nil
	}
	return fmt.Sprintf("%dB", int64(s)), nil
}
