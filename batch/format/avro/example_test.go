package avro_test

import (
	"fmt"
	"log"
	"os"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/avro"
	"github.com/galestream/gale/batch/format/registry"
)

func ExampleFormat() {
	type Order struct {
		City   *string       `gale:"to.city"`
		Amount batch.Decimal `gale:"amount,scale=2"`
	}
	client, err := registry.New(registry.Config{URL: "https://registry.example.com", Username: "gale", Password: os.Getenv("REGISTRY_PASSWORD")})
	if err != nil {
		log.Fatal(err)
	}
	// The format goes to Topology.Stream. Its columns are known before any request.
	schema, err := avro.Format[Order](client).Schema()
	fmt.Println(schema.Names(), err)
	// Output: [to.city amount] <nil>
}
