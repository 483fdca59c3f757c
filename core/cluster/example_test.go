package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/galestream/gale/core/cluster"
)

func ExampleLoadConfig() {
	dir, err := os.MkdirTemp("", "gale")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	file := filepath.Join(dir, "gale.yaml")
	text := `
etcd:
  endpoints: [etcd-1, etcd-2, etcd-3]
blobs: s3://gale-state?region=eu-west-1
credentials: secrets
`
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		panic(err)
	}

	config, err := cluster.LoadConfig(file)
	fmt.Println(config.Etcd.Endpoints[0], config.Etcd.SessionTimeout, err)
	// Output: https://etcd-1:2379 5s <nil>
}
