//go:build linux || darwin

package dev

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"
)

// The whole cluster is tested with its real daemons, in cmd/gale.

func TestAFolderWithAnotherUseIsLeftAlone(t *testing.T) {
	for _, c := range []struct {
		file    string
		mode    os.FileMode
		refused bool
	}{
		{"client.yaml", 0o700, true}, {"blobs/x", 0o700, true}, {"src/x", 0o755, true},
		{"src/x", 0o700, false}, {"dev.log", 0o755, false},
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, c.file)
		lo.Must0(os.MkdirAll(filepath.Dir(path), 0o700))
		lo.Must0(os.WriteFile(path, nil, 0o600))
		lo.Must0(os.Chmod(dir, c.mode))
		f, err := openFolder(dir)
		if err == nil {
			lo.Must0(f.close())
		}
		lo.Must(os.Stat(path))
		if mode := lo.Must(os.Stat(dir)).Mode().Perm(); (err != nil) != c.refused || mode != lo.Ternary(c.refused, c.mode, 0o700) {
			t.Errorf("%+v: the mode is now %v, and the error %v", c, mode, err)
		}
	}
}

func TestOnlyAPortThatIsTakenChanges(t *testing.T) {
	f := folder{dir: t.TempDir()}
	first := lo.Must(f.ports())
	taken := lo.Must(net.Listen("tcp", loopback(first.Peer)))
	defer taken.Close()
	if next := lo.Must(f.ports()); next.Peer == first.Peer || next.Etcd != first.Etcd || next.Dashboard != first.Dashboard {
		t.Errorf("%+v, and then %+v", first, next)
	}
}

func TestADaemonThatCannotStartEndsTheRun(t *testing.T) {
	dir := t.TempDir()
	lo.Must0(lo.Must(openFolder(dir)).close())
	stale := filepath.Join(dir, clientFile)
	lo.Must0(os.WriteFile(stale, nil, 0o600))
	var log strings.Builder
	err := Run(t.Context(), Config{
		Dir: dir, Supervisors: 1, Log: &log,
		Command: func(daemon, _ string) *exec.Cmd {
			if _, err := os.Stat(stale); err == nil {
				t.Error("clients are told of a cluster that is not ready")
			}
			return exec.Command("sh", "-c", `if [ "$0" = nimbus ]; then echo no room; exit 7; fi; exec cat`, daemon)
		},
		Ready: func(Ready) { t.Error("it is said to be ready") },
	})
	if !strings.Contains(fmt.Sprint(err), "nimbus does not start: exit status 7") || !strings.Contains(log.String(), "nimbus: no room\n") {
		t.Errorf("%v, after:\n%s", err, &log)
	}
}
