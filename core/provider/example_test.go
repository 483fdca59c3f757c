package provider_test

import (
	"context"
	"errors"
	"log"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/provider"
)

// A worker goes from epoch to epoch until its topology is killed.
func Example() {
	ctx := context.Background()
	worker, err := cluster.FromEnv().Join(ctx, provider.Program{Name: "roll-call", Shape: "version 1"})
	if err != nil {
		log.Fatal(err)
	}
	defer worker.Close()
	for {
		epoch, err := worker.Next(ctx)
		if err != nil {
			if !errors.Is(err, provider.ErrKilled) {
				log.Print(err)
			}
			return
		}
		log.Printf("worker %d of %d", epoch.Self(), len(epoch.Assignment().Workers))
		select {
		case <-epoch.Draining():
		case <-epoch.Context().Done():
		}
	}
}
