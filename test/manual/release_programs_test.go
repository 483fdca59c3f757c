//go:build unix

package manual

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/test/kafkatest"
)

// A bundle is all of a release's whole programs in one test binary, since linking is most
// of what a build costs. Each is a package there, with nothing changed but its package clause.
type bundle struct {
	t   *testing.T
	dir string
	// programs has the names of the packages, and tests a function for each of their tests.
	programs []string
	tests    strings.Builder
}

const programVariable = "RELEASED_PROGRAM"

const bundleMain = `package bundle

import (
	"os"
	"testing"
%s)

var programs = map[string]func(){
%s}

func TestMain(m *testing.M) {
	if main := programs[os.Getenv(%q)]; main != nil {
		main()
		return
	}
	m.Run()
}

%s`

var packageClause = regexp.MustCompile(`(?m)^package main$`)

func (b *bundle) write(name, text string) {
	file := filepath.Join(b.dir, name)
	lo.Must0(os.MkdirAll(filepath.Dir(file), 0o700))
	lo.Must0(os.WriteFile(file, []byte(text), 0o600))
}

func (b *bundle) add(program, name, text string) {
	if !slices.Contains(b.programs, program) {
		b.programs = append(b.programs, program)
		b.write(program+"/export.go", "package "+program+"\n\nvar Main = main\n")
	}
	if stem, isTest := strings.CutSuffix(name, "_test.go"); isTest {
		name = stem + "_tests.go" // so that it can be imported
		for _, m := range testFunction.FindAllStringSubmatch(text, -1) {
			fmt.Fprintf(&b.tests, "func %[2]s_%[1]s(t *testing.T) { t.Chdir(%[1]q); %[1]s.%[2]s(t) }\n", program, m[1])
		}
	}
	b.write(program+"/"+name, packageClause.ReplaceAllString(text, "package "+program))
}

// build makes a module of its own, which can use only what is public.
func (b *bundle) build() {
	slices.Sort(b.programs)
	var imports, mains strings.Builder
	for _, program := range b.programs {
		fmt.Fprintf(&imports, "\t\"example.com/bundle/%s\"\n", program)
		fmt.Fprintf(&mains, "\t%[1]q: %[1]s.Main,\n", program)
	}
	b.write("bundle_test.go", fmt.Sprintf(bundleMain, &imports, &mains, programVariable, &b.tests))
	for _, name := range []string{"go.mod", "go.sum"} {
		b.write(name, string(lo.Must(os.ReadFile(filepath.Join(root, name)))))
	}
	for _, args := range [][]string{
		{"mod", "edit", "-module", "example.com/bundle", "-require", module + "@v0.0.0", "-replace", module + "=" + root},
		{"test", "-c", "-vet=off", "-ldflags=-s -w", "-o", "bundle"},
	} {
		cmd := exec.CommandContext(b.t.Context(), "go", args...)
		cmd.Dir = b.dir
		cmd.Env = append(os.Environ(), "GOWORK=off")
		output(b.t, cmd)
	}
}

// command runs a program in a folder. With no program, it runs the examples' own tests.
func (b *bundle) command(t *testing.T, dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), filepath.Join(b.dir, "bundle"), args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), programVariable+"="+program)
	return cmd
}

// output returns what a command prints, and fails the test unless it succeeds.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var logged strings.Builder
	cmd.Stderr = &logged
	printed, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, printed, &logged)
	}
	return string(printed)
}

func wantOutput(t *testing.T, cmd *exec.Cmd, want string) {
	t.Helper()
	if got := output(t, cmd); got != want {
		t.Errorf("it prints\n%s\nwant\n%s", got, want)
	}
}

// background starts a program that has no end. The function that it returns stops it, as a reader would.
func background(t *testing.T, cmd *exec.Cmd) (stop func()) {
	cmd.Stderr = t.Output()
	lo.Must0(cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The test's context has killed it, unless it was stopped.
	return func() {
		lo.Must0(cmd.Process.Signal(syscall.SIGTERM))
		if err := cmd.Wait(); err != nil {
			t.Errorf("after SIGTERM: %v", err)
		}
	}
}

// await polls until look returns something that has want, since another process's progress has no event to wait on.
func await(t *testing.T, look func() string, want string) {
	t.Helper()
	retry := time.Tick(20 * time.Millisecond)
	deadline := time.Now().Add(time.Minute)
	for got := look(); !strings.Contains(got, want); got = look() {
		if (<-retry).After(deadline) {
			t.Fatalf("got\n%s\nand still wait for\n%s", got, want)
		}
	}
}

// answerOf returns a function that gets a URL's body, or the text of the error.
func answerOf(url string) func() string {
	return func() string {
		response, err := http.Get(url)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return err.Error()
		}
		return string(body)
	}
}

func TestTheFirstReleasesProgramsRun(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds and runs programs")
	}
	t.Parallel()
	r := openRelease(t)
	b := &bundle{t: t, dir: t.TempDir()}
	for name, text := range r {
		inExamples, found := strings.CutPrefix(name, "examples/")
		if found && path.Dir(inExamples) != "." {
			program, file, _ := strings.Cut(inExamples, "/")
			b.add(program, file, text)
		}
	}
	lesson := addTutorial(b, r.page("docs/tutorial.md"))
	b.build()

	t.Run("the examples' own tests", func(t *testing.T) {
		printed := output(t, b.command(t, b.dir, "", "-test.v"))
		if passed := strings.Count(printed, "--- PASS"); passed < 7 {
			t.Errorf("only %d tests passed:\n%s", passed, printed)
		}
	})
	t.Run("word counts", func(t *testing.T) {
		b.write("words.txt", "to be or\nnot to be\n")
		for _, program := range []string{"wordcount", "corewordcount"} {
			wantOutput(t, b.command(t, b.dir, program, "words.txt"), "be\t2\nto\t2\nnot\t1\nor\t1\n")
		}
	})
	t.Run("topn", func(t *testing.T) {
		address := kafkatest.DeadAddr(t)
		cmd := b.command(t, t.TempDir(), "topn", "-http", address)
		printed := bufio.NewScanner(lo.Must(cmd.StdoutPipe()))
		stop := background(t, cmd)
		for printed.Scan() {
			if url, found := strings.CutPrefix(printed.Text(), "The dashboard is at "); found {
				await(t, answerOf(strings.TrimSuffix(url, "/")+"/api/tables/top-pages"), `"views":`)
				stop()
				return
			}
		}
		t.Error("it did not say where its dashboard is")
	})
	t.Run("tutorial", lesson.follow)
}

// A tutorial has the release's three programs: the first, the one with windows, and the one on Kafka.
type tutorial struct {
	bundle *bundle
	// orders is the input at the start.
	orders         string
	broker         *kafkatest.Broker
	topic, address string
}

// addTutorial gives the last program a broker, a topic and an address of the test's own.
func addTutorial(b *bundle, p page) tutorial {
	saved := lo.GroupByMap(p.blocks, func(block block) (string, string) { return block.file, block.text })
	lesson := tutorial{bundle: b, orders: saved["orders.jsonl"][0], broker: kafkatest.New(b.t), address: kafkatest.DeadAddr(b.t)}
	lesson.topic = lesson.broker.Topic(1)
	local := strings.NewReplacer(
		`"localhost:9092"}, "orders"`, fmt.Sprintf("%q}, %q", lesson.broker.Addrs()[0], lesson.topic),
		"localhost:8080", lesson.address,
	)
	pipelines := saved["pipeline.go"]
	mains := saved["main.go"]
	add := func(program, pipeline, main string) {
		b.add(program, "pipeline.go", pipeline)
		b.add(program, "main.go", local.Replace(main))
	}
	add("first", pipelines[0], mains[0])
	add("windows", pipelines[1], mains[0])
	add("streaming", pipelines[1], mains[1])
	return lesson
}

// follow takes the tutorial's steps, and expects what it shows.
func (lesson tutorial) follow(t *testing.T) {
	const (
		laterOrders = `{"time":"2026-01-05T10:02:40Z","shop":"globex","paid":true,"amount":30}
{"time":"2026-01-05T10:02:41Z","shop":"acme","paid":true,"amount":"ten"}
`
		lastOrder  = `{"time":"2026-01-05T10:03:35Z","shop":"acme","paid":true,"amount":7}`
		twoMinutes = `{"shop":"acme","window_start":"2026-01-05T10:00:00Z","window_end":"2026-01-05T10:01:00Z","revenue":19.99}
{"shop":"acme","window_start":"2026-01-05T10:01:00Z","window_end":"2026-01-05T10:02:00Z","revenue":0.1}
{"shop":"globex","window_start":"2026-01-05T10:00:00Z","window_end":"2026-01-05T10:01:00Z","revenue":5}
`
		thirdMinute = `{"shop":"globex","window_start":"2026-01-05T10:02:00Z","window_end":"2026-01-05T10:03:00Z","revenue":30}
`
	)
	dir := t.TempDir()
	command := func(program string) *exec.Cmd { return lesson.bundle.command(t, dir, program) }
	saveOrders := func(orders string) { lo.Must0(os.WriteFile(filepath.Join(dir, "orders.jsonl"), []byte(orders), 0o600)) }
	remove := func(folder string) { lo.Must0(os.RemoveAll(filepath.Join(dir, folder))) }
	report := func() string {
		var lines []string
		for _, file := range lo.Must(filepath.Glob(filepath.Join(dir, "report", "*.jsonl"))) {
			lines = slices.AppendSeq(lines, strings.Lines(string(lo.Must(os.ReadFile(file)))))
		}
		slices.Sort(lines)
		return strings.Join(lines, "")
	}
	wantReport := func(want string) {
		t.Helper()
		if got := report(); got != want {
			t.Errorf("the report has\n%s\nwant\n%s", got, want)
		}
	}

	saveOrders(lesson.orders)
	wantOutput(t, command("first"), "[{acme 2 20.09} {globex 1 5.00}] after 4 new records\n")
	saveOrders(lesson.orders + laterOrders)
	wantOutput(t, command("first"), "[{globex 2 35.00} {acme 2 20.09}] after 2 new records\n")

	refusal, err := command("windows").CombinedOutput()
	if err == nil || !strings.Contains(string(refusal), "AllowGaps") {
		t.Errorf("a table that has missed input gives %v:\n%s", err, refusal)
	}
	remove("data")
	wantOutput(t, command("windows"), "[{globex 2 35.00} {acme 2 20.09}] after 6 new records\n")
	wantReport(twoMinutes)

	remove("data")
	remove("report")
	acme := answerOf("http://" + lesson.address + "/api/tables/shops?key=acme")
	lesson.broker.Produce(lesson.topic, strings.Fields(lesson.orders+laterOrders)...)
	killed := command("streaming")
	background(t, killed)
	await(t, acme, `"rows":[{"shop":"acme","count":2,"revenue":20.09}]`)
	lo.Must0(killed.Process.Kill())
	_ = killed.Wait() // It says that it was killed.

	lesson.broker.Produce(lesson.topic, lastOrder)
	stop := background(t, command("streaming"))
	await(t, acme, `"rows":[{"shop":"acme","count":3,"revenue":27.09}]`)
	await(t, report, thirdMinute)
	stop()
	wantReport(twoMinutes + thirdMinute)
}
