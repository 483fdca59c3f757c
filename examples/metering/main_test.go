package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/galestream/gale/trident/tridenttest"
)

func TestRepeatsCountOnceAndOneAlertIsRaised(t *testing.T) {
	h := tridenttest.New(t)
	events, alerts := tridenttest.NewInput[event](h, 1), tridenttest.NewOutput[alert]()
	topology, accounts := metering(events.Source(), alerts.Sink())
	h.Start(topology)

	events.Feed(event{"e1", "acme", 900}, event{"e1", "acme", 900})
	h.Crash()
	events.Feed(event{"e1", "acme", 900}, event{"e2", "acme", 101}, event{"e3", "acme", 5})
	h.Crash()
	events.Feed(event{"e4", "acme", 5})
	if got := fmt.Sprint(alerts.Rows()); got != "[{1001}]" {
		t.Errorf("alerts: %s", got)
	}

	for path, want := range map[string]string{"/usage/acme": `{"used":1011,"alerted":true}` + "\n", "/usage/nobody": "404 page not found\n"} {
		answer := httptest.NewRecorder()
		handler(accounts).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
		if answer.Body.String() != want {
			t.Errorf("%s: %s", path, answer.Body)
		}
	}
}

func TestAPortInUseIsAnError(t *testing.T) {
	taken := httptest.NewServer(nil)
	defer taken.Close()
	path := filepath.Join(t.TempDir(), "usage.jsonl")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	err := run(path, taken.Listener.Addr().String(), t.TempDir())
	if _, ok := errors.AsType[*net.OpError](err); !ok {
		t.Errorf("got %v, want the failure to listen", err)
	}
}
