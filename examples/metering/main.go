// Metering is a service that counts what each customer uses. It drops repeated
// events, answers GET /usage/CUSTOMER, and raises one alert when a quota is crossed.
//
//	go run ./examples/metering usage.jsonl
//
// It follows a file of events such as {"id":"e1","customer":"acme","units":40}.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

const quota = 1000

type event struct {
	ID, Customer string
	Units        int64
}

type account struct {
	Used    int64 `json:"used"`
	Alerted bool  `json:"alerted"`
}

// alert is what meter emits. Its row also has the key, which a notice reads.
type alert struct{ Used int64 }

type notice struct {
	Customer string
	Used     int64
}

func meter(_ context.Context, k *ops.Key[account, alert], e struct{ Units int64 }) error {
	k.State.Used += e.Units
	if k.State.Used > quota && !k.State.Alerted {
		k.State.Alerted = true
		k.Emit(alert{k.State.Used})
	}
	return nil
}

func metering(events coordinator.Source, alerts coordinator.Sink) (*trident.Topology, *trident.Table) {
	t := trident.New("metering")
	crossed, accounts := t.Stream("events", events, format.JSON[event]()).
		GroupBy("customer", "id").Distinct("seen", 24*time.Hour).
		GroupBy("customer").Process("accounts", ops.Stateful(meter, nil))
	crossed.To("alerts", alerts)
	return t, accounts
}

func handler(accounts *trident.Table) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /usage/{customer}", func(w http.ResponseWriter, r *http.Request) {
		switch a, _, err := trident.Get[account](r.Context(), accounts, r.PathValue("customer")); {
		case errors.Is(err, trident.ErrNotFound):
			http.NotFound(w, r)
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(a) // it fails only if the client has left
		}
	})
	return mux
}

// notify may be called again after a crash, with the same id: give it to the mailer as an idempotency key.
func notify(_ context.Context, id string, n notice) error {
	log.Printf("alert %s: %q has used %d of %d units", id, n.Customer, n.Used, quota)
	return nil
}

func run(path, address, dir string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	t, accounts := metering(file.Lines(path, file.Follow()), trident.Deliver(notify))
	job, err := t.Start(ctx, trident.Config{Dir: dir})
	if err != nil {
		return err
	}
	server := &http.Server{Addr: address, Handler: handler(accounts), ReadHeaderTimeout: 10 * time.Second}
	served := make(chan error, 1)
	go func() { served <- server.ListenAndServe() }()
	select {
	case err := <-served:
		return errors.Join(err, job.Close())
	case <-job.Done():
		return errors.Join(job.Wait(), server.Close(), job.Close())
	}
}

func main() {
	address := flag.String("http", "localhost:8080", "where to answer")
	dir := flag.String("state", "data/metering", "the job's state folder")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: metering [flags] FILE")
	}
	if err := run(flag.Arg(0), *address, *dir); err != nil {
		log.Fatal(err)
	}
}
