package nimbus_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/nimbus"
)

// A program of your own can be a Nimbus, as gale nimbus is.
func ExampleRun() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	config, err := cluster.LoadConfig("gale.yaml")
	if err == nil {
		err = nimbus.Run(ctx, config)
	}
	log.Print("Nimbus has ended: ", err)
}

// A Nimbus runs what is submitted to it, so it does not start without credentials.
func ExampleRun_noCredentials() {
	config := cluster.Config{Etcd: cluster.EtcdConfig{Endpoints: []string{"127.0.0.1:2379"}}, Blobs: "blobs"}
	fmt.Println(nimbus.Run(context.Background(), config))
	// Output: the cluster's settings name no credentials; make a folder of them, and name it in the setting credentials or in GALE_CREDENTIALS
}
