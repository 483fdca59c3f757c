package drpc_test

import (
	"context"
	"fmt"
	"log"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/drpc"
)

func Example() {
	exclaim := core.BoltFunc(func(in core.Tuple, out *core.Collector) error {
		return out.Emit(in.Field("id"), in.Field("args").(string)+"!")
	})

	server := drpc.NewServer(drpc.Limits{})
	b := core.NewBuilder("greetings")
	server.Spout(b, "exclaim")
	b.BasicBolt("add", func() core.Bolt { return exclaim }).From("exclaim", core.Shuffle()).Output("id", "result")
	server.Return(b, "return").From("add", core.Shuffle())

	topology, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	job, err := topology.Start(ctx, core.Config{})
	if err != nil {
		log.Fatal(err)
	}
	// To serve it: mux.Handle(drpc.Prefix, drpc.NewHandler(server, drpc.HandlerConfig{}))
	result, err := server.Call(ctx, "exclaim", "hello")
	fmt.Println(string(result), err, job.Stop(ctx))
	// Output: "hello!" <nil> <nil>
}
