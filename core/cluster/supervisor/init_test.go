package supervisor_test

import (
	"strings"
	"testing"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/supervisor"
)

// No test of this package calls Init.
func TestRunRefusesAProgramThatHasNotCalledInit(t *testing.T) {
	err := supervisor.Run(t.Context(), cluster.Config{})
	if err == nil || !strings.Contains(err.Error(), "call supervisor.Init()") {
		t.Fatalf("got %v", err)
	}
}
