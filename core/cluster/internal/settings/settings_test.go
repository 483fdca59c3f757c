package settings

import (
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
)

const clean = `etcd:
  endpoints:
    - https://a:2379
    - https://b:2379
  session_timeout: 8s
  compact: false
blobs: state
credentials: secrets
nimbus:
  max_binary_size: 1500kB
supervisor:
  env:
    GOGC: 200
topology:
  workers: 10
  message_timeout: never
  executors:
    count: 4
`

func load(t *testing.T, dir, text string) (Config, error) {
	path := filepath.Join(dir, "gale.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	dir := t.TempDir()
	want, err := Config{
		Etcd:  Etcd{Endpoints: []string{"https://a:2379", "https://b:2379"}, SessionTimeout: 8 * time.Second, Compact: new(false)},
		Blobs: filepath.Join(dir, "state"), Credentials: filepath.Join(dir, "secrets"),
		Nimbus: Nimbus{MaxBinarySize: 1_500_000}, Supervisor: Supervisor{Env: map[string]string{"GOGC": "200"}},
		Topology: Topology{Workers: 10, MessageTimeout: core.NoTimeout, Executors: map[string]int{"count": 4}},
	}.Resolve()
	if err != nil {
		t.Fatal(err)
	}
	marshalled, _ := want.Marshal()
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	edit := func(old, replacement string) string { return strings.Replace(clean, old, replacement, 1) }
	for name, text := range map[string]string{
		"clean": clean, "marshalled": string(marshalled), "BOM": "\ufeff" + clean, "UTF-16": wide,
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "markers": "---\n" + clean + "---\n",
		"endpoints as text": edit("\n    - https://a:2379\n    - https://b:2379", " a, https://b/"),
		"file URL":          edit("blobs: state", "blobs: file://"+dir+"/state"),
		"no":                edit("false", "no"), "spaced unit": edit("8s", "8 s"), "leading zero": edit("10", "010"),
		"empty section": clean + "worker:\n",
	} {
		got, err := load(t, dir, text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v %s", name, err, diff)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range [][3]string{
		{"session_timeout", "sesion_timeout", `line 5: there is no setting "etcd.sesion_timeout"; did you mean "session_timeout"?`},
		{"  workers", "workers", "line 16"},
		{"blobs:", "slots: 2\nblobs:", "did you mean supervisor.slots?"},
		{"blobs:", "etcd.root: x\nblobs:", "did you mean etcd.root?"},
		{"8s", "8", "line 5: etcd.session_timeout is \"8\"; give a duration with its unit"},
		{"8s", "1s", "line 5: etcd.session_timeout is 1s; use at least 2s"},
		{"1500kB", "1500", "a size with its unit"},
		{"1500kB", "1,5GB", "a size with its unit"},
		{"10", "2.5", "a whole number"},
		{"10", "257", "at most 256"},
		{"false", "maybe", "true or false"},
		{"  compact", "\tcompact", "line 6: a tab indents"},
		{"compact: ", "compact:\u00a0", "line 6: the line has a no-break space"},
		{"etcd:", "```yaml\netcd:", "line 1: the line is a Markdown fence"},
		{" secrets", "", "line 8: credentials has no value"},
		{"credentials", "blobs", "line 8: blobs is set on line 7 too"},
		{"blobs: state", "", "blobs is missing"},
		{"state", "gs://bucket", "line 7: blobs must be"},
		{"state", "file://state", "line 7: blobs must be"},
		{"state", "“state”", "curly quotes"},
		{"state", "[a, b]", "a single value"},
		{"https://b", "http://b", "mixes http and https"},
		{"GOGC: 200", "- GOGC=200", `lines like "key: value"`},
		{"nimbus:", "---\nnimbus:", "a second document"},
		{"nimbus:", "nimbus:\n  listen: 6627", `"6627" is not HOST, HOST:PORT or :PORT`},
		{"nimbus:", "nimbus:\n  advertise: 0.0.0.0", "others cannot dial"},
		{"etcd:", "etcd:\n  root: /a/../b", "etcd.root is"},
	} {
		if _, err := load(t, t.TempDir(), strings.Replace(clean, c[0], c[1], 1)); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q gave %v, not %s", c[1], err, c[2])
		}
	}
}

// FuzzSettings checks that a file that is accepted means the same when a supervisor has written it again for a worker.
func FuzzSettings(f *testing.F) {
	f.Add(clean)
	f.Add("{etcd: {endpoints: '[::1]:1, b', root: /a/b}, blobs: 's3://b/p?region=r', dir: &d ~/d, credentials: *d}")
	f.Add("{etcd: {endpoints: a}, blobs: 'file://./a?prefix=b', nimbus: {listen: ':1', reassign: no, dashboard: {hosts: [a, b]}}, supervisor: {log_size: 1.5MiB}}")
	f.Fuzz(func(t *testing.T, text string) {
		load := func(text []byte) (Config, error) {
			c, lines, err := parse("/etc/gale.yaml", text)
			if err != nil {
				return c, err
			}
			return c.resolveFile("/etc/gale.yaml", lines)
		}
		want, err := load([]byte(text))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "/etc/gale.yaml") {
				t.Fatal("the error does not name the file:", err)
			}
			return
		}
		written, err := want.Marshal()
		if err != nil {
			t.Fatal(err)
		}
		got, err := load(written)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Fatalf("%v %s\n%s", err, diff, written)
		}
	})
}

func TestVariablesOverrideTheFile(t *testing.T) {
	dir := t.TempDir()
	_, _ = load(t, dir, "credentials: secrets\ntopology: {workers: 2}")
	t.Setenv("GALE_CONFIG", filepath.Join(dir, "gale.yaml"))
	t.Setenv("GALE_ETCD", "a:1, b")
	t.Setenv("GALE_BLOBS", "state")
	t.Setenv("GALE_WORKERS", "3")
	here, _ := filepath.Abs("state")
	c, err := FromEnv()
	if err != nil || c.Blobs != here || c.Credentials != filepath.Join(dir, "secrets") || c.Topology.Workers != 3 || strings.Join(c.Etcd.Endpoints, " ") != "https://a:1 https://b:2379" {
		t.Errorf("%+v, %v", c, err)
	}
	t.Setenv("GALE_WORKERS", "-1")
	if _, err := FromEnv(); err == nil || !strings.HasPrefix(err.Error(), "GALE_WORKERS: ") {
		t.Error(err)
	}
}

func TestListenStaysOnLoopbackWithEtcd(t *testing.T) {
	c := Config{Etcd: Etcd{Endpoints: []string{"http://127.0.0.1:2379"}}}
	for advertise, want := range map[string]string{"": "127.0.0.1:PORT", "name": "name:PORT", "name:7": "name:7", "fd00::1": "[fd00::1]:PORT"} {
		listener, address, err := c.Listen("", advertise)
		if err != nil {
			t.Fatal(err)
		}
		host, port, _ := net.SplitHostPort(listener.Addr().String())
		listener.Close()
		if host != "127.0.0.1" || address != strings.Replace(want, "PORT", port, 1) {
			t.Errorf("%q: on %s as %s", advertise, host, address)
		}
	}
}

func TestEverySettingIsCoveredAndDocumented(t *testing.T) {
	for field := range reflect.TypeFor[provider.Settings]().Fields() {
		if _, ok := reflect.TypeFor[Topology]().FieldByName(field.Name); !ok {
			t.Error("the file cannot set", field.Name)
		}
	}
	page, err := os.ReadFile("../../../../docs/cluster-settings.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range Keys() {
		if !strings.Contains(string(page), "`"+key+"`") {
			t.Error("the page lacks", key)
		}
	}
}
