package supervisor_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/supervisor"
)

// This supervisor takes its workers with it when it is told to stop. Run alone leaves them running.
func ExampleRun() {
	supervisor.Init()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	config, err := cluster.LoadConfig("gale.yaml")
	if err == nil {
		err = supervisor.Run(ctx, config)
	}
	if err == nil {
		err = supervisor.StopWorkers(context.Background(), config)
	}
	log.Print("the supervisor has ended: ", err)
}

// StopWorkers needs only the supervisor's folder. That no worker runs there is no error.
func ExampleStopWorkers() {
	dir, err := os.MkdirTemp("", "gale")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	config := cluster.Config{Etcd: cluster.EtcdConfig{Endpoints: []string{"127.0.0.1:2379"}}, Blobs: "blobs", Dir: dir}
	fmt.Println(supervisor.StopWorkers(context.Background(), config))
	// Output: <nil>
}
