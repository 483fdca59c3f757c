package client_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/client"
)

func Example() {
	ctx := context.Background()
	config, err := cluster.LoadConfig("client.yaml")
	if err != nil {
		log.Fatal(err)
	}
	c, err := client.Dial(ctx, config)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	if err := c.Submit(ctx, client.Submission{Name: "revenue", Binary: "bin/revenue", Workers: 2}); err != nil {
		log.Fatal(err)
	}
	txid, err := c.Rows(ctx, "revenue", "shops", os.Stdout)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("as of batch", txid)
}
