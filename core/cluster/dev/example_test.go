package dev_test

import (
	"context"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/dev"
	"github.com/galestream/gale/core/cluster/nimbus"
	"github.com/galestream/gale/core/cluster/supervisor"
)

// One program is the cluster and, started again by it, each daemon.
func Example() {
	supervisor.Init()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	daemons := map[string]func(context.Context, cluster.Config) error{"nimbus": nimbus.Run, "supervisor": supervisor.Run}
	if len(os.Args) == 3 && daemons[os.Args[1]] != nil {
		settings, err := cluster.LoadConfig(os.Args[2])
		if err == nil {
			err = dev.Child(ctx, settings, daemons[os.Args[1]])
		}
		log.Print("the daemon has ended: ", err)
		return
	}
	err := dev.Run(ctx, dev.Config{
		Dir:     "cluster",
		Command: func(daemon, settings string) *exec.Cmd { return exec.Command(os.Args[0], daemon, settings) },
		Ready:   func(ready dev.Ready) { log.Print("submit with the settings in ", ready.Settings) },
	})
	log.Print("the cluster has ended: ", err)
}
