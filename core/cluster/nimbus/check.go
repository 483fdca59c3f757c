package nimbus

import (
	"context"
	"debug/buildinfo"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/cluster/internal/process"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/internal/backoff"
)

const (
	galeModule = "github.com/galestream/gale"
	// etcdModule shows that package cluster is linked, since no other part of Gale imports it.
	etcdModule = "go.etcd.io/etcd/client/v3"
	joinAdvice = "start the topology with Config{Cluster: cluster.FromEnv()}"

	// keptOutput is how much of each end of a program's output a refusal quotes.
	keptOutput = 1500
)

// inspect refuses a file that cannot be a worker, without running it.
func inspect(program string) error {
	info, err := buildinfo.ReadFile(program)
	if err != nil {
		return control.Refuse("the file is not a Gale program: it is not an executable that Go built; submit what go build makes of your main package")
	}
	links := func(module string) bool {
		return info.Main.Path == module || slices.ContainsFunc(info.Deps, func(m *debug.Module) bool { return m.Path == module })
	}
	built := map[string]string{}
	for _, setting := range info.Settings {
		built[setting.Key] = setting.Value
	}
	switch platform := built["GOOS"] + "/" + built["GOARCH"]; {
	case !links(galeModule):
		return control.Refuse("%.200s is not a Gale program: it does not link %s", info.Path, galeModule)
	case platform != control.Platform:
		return control.Refuse("the program was built for %.40s, and the cluster runs %s; build it with GOOS=%s GOARCH=%s", platform, control.Platform, runtime.GOOS, runtime.GOARCH)
	case !links(etcdModule):
		return control.Refuse("the program never joins a cluster: it does not link %s/core/cluster; %s", galeModule, joinAdvice)
	}
	return nil
}

// check runs the program up to where it joins, and refuses it unless its verdict is good.
func (t *term) check(ctx context.Context, program string, submit control.Submit) error {
	in := func(name string) string { return filepath.Join(filepath.Dir(program), name) }
	launch := control.Launch{Config: t.config, ConfigFile: in("config.yaml"), Name: submit.Name, Dir: in("state"), Slot: "check"}
	env, err := launch.Prepare()
	if err = errors.Join(err, os.Mkdir(in("work"), 0o700)); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, t.config.Nimbus.LaunchTimeout)
	defer cancel()
	var output excerpt
	exit := runAlone(limited, func() *exec.Cmd {
		cmd := exec.CommandContext(limited, program, submit.Args...)
		cmd.Env = append(env, "GALE_CHECK="+in("verdict"))
		cmd.Dir = in("work")
		cmd.Stdout = &output
		cmd.Stderr = &output
		return cmd
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}

	var verdict registry.Verdict
	if text, err := os.ReadFile(in("verdict")); err == nil && json.Unmarshal(text, &verdict) == nil {
		if verdict.Error != "" {
			return control.Refuse("%.4000s", verdict.Error)
		}
		return control.CheckExecutors(submit.Name, submit.Settings.Executors, verdict.Tasks)
	}
	_, ran := errors.AsType[*exec.ExitError](exit)
	switch {
	case limited.Err() != nil:
		return control.Refuse("the program never joined the cluster: it was stopped after %v (nimbus.launch_timeout); %s%s", t.config.Nimbus.LaunchTimeout, joinAdvice, output.quote())
	case exit == nil || errors.Is(exit, exec.ErrWaitDelay):
		return control.Refuse("the program never joined the cluster: it ended by itself; check its arguments, and %s%s", joinAdvice, output.quote())
	case !ran:
		return control.Refuse("the program cannot be run on %s: %v; if it uses cgo, build it with CGO_ENABLED=0", t.daemon.self.Host, errors.Unwrap(exit))
	}
	return control.Refuse("the program failed before it joined the cluster (%v)%s%s", exit, output.quote(), control.PathAdvice(output.quote(), t.daemon.self.Host))
}

// runAlone runs a command in a process group of its own, and leaves nothing of that group.
func runAlone(ctx context.Context, command func() *exec.Cmd) error {
	runtime.LockOSThread() // the command is tethered to it
	defer runtime.UnlockOSThread()
	for {
		cmd := command()
		cmd.WaitDelay = time.Second
		process.Detach(cmd)
		process.Tether(cmd)
		// A child that was forked while the file was being written holds it open until it execs.
		if err := cmd.Start(); errors.Is(err, syscall.ETXTBSY) && backoff.Sleep(ctx, 10*time.Millisecond) {
			continue
		} else if err != nil {
			return err
		}
		defer process.KillGroup(cmd.Process.Pid)
		return cmd.Wait()
	}
}

// An excerpt keeps the start and the end of what is written to it.
type excerpt struct {
	head, tail []byte
	omitted    int
}

func (e *excerpt) Write(p []byte) (int, error) {
	n := min(len(p), keptOutput-len(e.head))
	e.head = append(e.head, p[:n]...)
	e.tail = append(e.tail, p[n:]...)
	if excess := len(e.tail) - keptOutput; excess > 0 {
		e.tail = slices.Delete(e.tail, 0, excess)
		e.omitted = e.omitted + excess
	}
	return len(p), nil
}

// quote returns the end of a message about the program.
func (e *excerpt) quote() string {
	text := string(e.head)
	if e.omitted > 0 {
		text += fmt.Sprintf("\n[%d bytes left out]\n", e.omitted)
	}
	text = strings.TrimSpace(text + string(e.tail))
	if text == "" {
		return ""
	}
	return ". It wrote:\n" + strings.ToValidUTF8(text, "\uFFFD")
}
