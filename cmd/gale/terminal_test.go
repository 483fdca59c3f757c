//go:build unix

package main

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/samber/lo"
)

const eraseLine = "\r\x1b[K"

// terminal is a gale command on a pseudo-terminal.
type terminal struct {
	*exec.Cmd
	device *os.File
	// output is all that it has written.
	output []byte
}

func onTerminal(t *testing.T, columns uint16, args ...string) *terminal {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), beGaleEnv+"=1", "TERM=xterm")
	device := lo.Must(pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: columns}))
	t.Cleanup(func() { device.Close() })
	return &terminal{Cmd: cmd, device: device}
}

func (term *terminal) read() bool {
	var buffer [4096]byte
	n, err := term.device.Read(buffer[:])
	term.output = append(term.output, buffer[:n]...)
	return err == nil
}

func (term *terminal) await(t *testing.T, text string) {
	t.Helper()
	for !strings.Contains(string(term.output), text) {
		if !term.read() {
			t.Fatalf("it ended without showing %q:\n%q", text, term.output)
		}
	}
}

var erased = regexp.MustCompile(`[^\n]*` + regexp.QuoteMeta(eraseLine))

// screen waits for a successful end, and returns what is left to see.
func (term *terminal) screen(t *testing.T) string {
	t.Helper()
	for term.read() {
	}
	if err := term.Wait(); err != nil {
		t.Fatalf("%v:\n%q", err, term.output)
	}
	return strings.ReplaceAll(erased.ReplaceAllString(string(term.output), ""), "\r\n", "\n")
}

func TestTableOnATerminal(t *testing.T) {
	input, dir := write(t, `{"k":"日本語","n":1200.5}`, `{"k":"e\u0301","n":-3}`, `{"k":"\u001b[2J","n":0.125}`, `{"k":"null"}`, `{"n":1}`, `{"k":"","n":1}`), t.TempDir()
	table, _, _ := strings.Cut(onTerminal(t, 80, "aggregate", "--input", input, "--by", "k", "--sum", "n", "--state", dir).screen(t), "Read 6 records")
	equal(t, table, `k          count       sum
""             1     1
"\x1b[2J"      1     0.125
`+"e\u0301"+`              1    -3
"null"         1  null
日本語         1  1200.5
null           1     1
`)
	contains(t, onTerminal(t, 80, "state", "ls", "--state", dir).screen(t), "\njob           aggregate     - ", "txid 1, 6 records")
}

func TestProgressMakesWayForLogLines(t *testing.T) {
	input := write(t, `{}`, `{}`)
	term := onTerminal(t, 60, "aggregate", "--input", input, "--state", t.TempDir(), "--follow")
	term.await(t, "2 records")
	term.await(t, "caught up")
	rewrite(input, "{}\n{}\n{\n")
	term.await(t, "1 dead letter")
	lo.Must(term.device.WriteString("\x03"))
	screen := term.screen(t)
	contains(t, screen, "\ntime=", "set aside as dead letters", "Read 3 records")
	equal(t, strings.Contains(screen, "caught up"), false)
}

func TestHTTPWithAToken(t *testing.T) {
	const token = "a-token-of-a-good-length"
	p := spawn(t, "aggregate", "--input", write(t, "{}"), "--state", t.TempDir(), "--follow", "--http", "127.0.0.1:0", "--http-token-file", write(t, token))
	p.await(t, "The dashboard is at")
	url := regexp.MustCompile(`http://\S+/api/tables/aggregate`).FindString(p.log.String())
	get := func(token string) (int, string) {
		request := lo.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		lo.Must0(err)
		defer response.Body.Close()
		return response.StatusCode, string(lo.Must(io.ReadAll(response.Body)))
	}
	equal(t, lo.T2(get("another")).A, http.StatusUnauthorized)
	contains(t, lo.T2(get(token)).B, `"rows":`)
	lo.Must0(p.Process.Signal(os.Interrupt))
	equal(t, []any{p.wait(), strings.Contains(p.log.String(), token), strings.Contains(p.log.String(), eraseLine)}, []any{0, false, false})
}
