//go:build unix

package manual

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/samber/lo"
)

// patience bounds one command, which may have to compile Gale on a busy machine.
const patience = 5 * time.Minute

// A terminal is bash with job control on a pseudo-terminal, so that programs print what a
// reader would see, and Ctrl-C and "kill %1" work.
type terminal struct {
	t      *testing.T
	script io.Writer
	device *os.File
	output <-chan string
	// busy is set from a command's start until its status has been seen.
	busy bool
}

var prompt = regexp.MustCompile(`<status (\d+)>\r\n`)

func openTerminal(t *testing.T, dir string, env []string) *terminal {
	device, far := lo.Must2(pty.Open())
	lo.Must0(pty.Setsize(device, &pty.Winsize{Rows: 50, Cols: 200}))
	bash := exec.Command("bash")
	bash.Dir, bash.Env, bash.Stdout, bash.Stderr = dir, env, far, far
	bash.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 1}
	script := lo.Must(bash.StdinPipe())
	lo.Must0(bash.Start())
	lo.Must0(far.Close())

	output := make(chan string)
	go func() {
		defer close(output)
		for buffer := make([]byte, 4096); ; {
			n, err := device.Read(buffer)
			if err != nil {
				return
			}
			output <- string(buffer[:n])
		}
	}()
	term := &terminal{t: t, script: script, device: device, output: output}
	t.Cleanup(func() {
		// An idle shell ends with its script. A signal as well could cut its trap short, and leave its jobs running.
		if term.busy {
			// Not SIGHUP, which a shell that descends from nohup ignores.
			_ = bash.Process.Signal(syscall.SIGTERM) // it may have ended
		}
		_ = script.Close()
		// Output ends when the shell has stopped its jobs, and waited for them.
		lo.ChannelToSlice(output)
		_, _ = bash.Wait(), device.Close()
	})
	term.run(`set -m -o pipefail; trap 'for job in $(jobs -p); do kill -- -$job; done; wait' EXIT`, "")
	return term
}

// run types a command, and returns what is then on the screen and the exit status. If
// interruptAt is set, it presses Ctrl-C once that has been printed.
func (term *terminal) run(command, interruptAt string) (screen string, status int) {
	term.t.Helper()
	fmt.Fprintf(term.script, "{ %s\n} </dev/null; echo \"<status $?>\"\n", command)
	term.busy = true
	var printed string
	for timeout := time.After(patience); ; {
		select {
		case more, open := <-term.output:
			if !open {
				term.t.Fatalf("the shell ended in %s\n%s", command, printed)
			}
			printed += more
		case <-timeout:
			term.t.Fatalf("still running after %v: %s\n%s", patience, command, printed)
		}
		if m := prompt.FindStringSubmatch(printed); m != nil {
			term.busy = false
			if interruptAt != "" {
				term.t.Fatalf("%s ended without printing %q\n%s", command, interruptAt, printed)
			}
			return render(strings.Replace(printed, m[0], "", 1)), lo.Must(strconv.Atoi(m[1]))
		}
		if interruptAt != "" && strings.Contains(printed, interruptAt) {
			lo.Must(term.device.WriteString("\x03"))
			interruptAt = ""
		}
	}
}

var erased = regexp.MustCompile(`(?m)^.*\r\x1b\[K`)

// render leaves out the lines of progress that a terminal would have erased.
func render(printed string) string {
	return erased.ReplaceAllString(strings.ReplaceAll(printed, "\r\n", "\n"), "")
}
