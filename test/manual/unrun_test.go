package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
)

// unrun lists the commands that no test here runs, each with the reason. Their paths, the
// names of their tests and gale's flags are checked all the same.
var unrun = map[string]string{
	`(^|\s)go test\b`:                    "it is the tests themselves, or a long run of them",
	`^\.ci/prove `:                       "it is a long run of the tests",
	`/simulation/simulate `:              "it compiles Go's runtime anew, and .ci/run runs it",
	`^\.ci/run$`:                         "it runs these tests",
	`^\.ci/(lint|(web|python) check)$`:   "it installs linters, and .ci/run runs it",
	`\.ci/postgres (start|url|stop)`:     "it needs PostgreSQL, and .ci/run runs it",
	`^cd bench && go run `:               "a benchmark takes from minutes to hours, on an idle machine",
	`^docker build `:                     "it needs Docker; examples/kubernetes runs the Dockerfile's build line",
	`^kubectl `:                          "it needs a Kubernetes cluster; examples/kubernetes gives the manifest to an API server",
	`^gale aggregate .*kafka://broker:`:  "its broker and secrets are the reader's; cmd/gale tests TLS and SASL",
	`^gale state set-aside .*--txid \d+`: "it needs a job that a sink has stopped; cmd/gale tests it on one",
}

func (c command) isRun() bool {
	return !slices.ContainsFunc(lo.Keys(unrun), func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(c.text) })
}

func TestEveryExcuseIsNeeded(t *testing.T) {
	all := lo.FlatMap(pages(), func(p page, _ int) []command { return p.commands() })
	for pattern := range unrun {
		if !slices.ContainsFunc(all, func(c command) bool { return regexp.MustCompile(pattern).MatchString(c.text) }) {
			t.Errorf("no page has a command like %s; take it off the list", pattern)
		}
	}
}

// mentioned returns the commands that are not run, and all code within lines of text.
func mentioned() (all []excerpt) {
	for _, p := range pages() {
		all = append(all, p.spans...)
		for _, c := range p.commands() {
			if !c.isRun() {
				all = append(all, c.excerpt)
			}
		}
	}
	return all
}

var (
	folderChange = regexp.MustCompile(`\bcd (\S+) &&`)
	localPath    = regexp.MustCompile(`(?:^|[\s=(])((?:\./|\.ci/|examples/)[\w./-]*)`)
	testChoice   = regexp.MustCompile(`\s-(?:run|bench|fuzz)[ =]'?([^\s']+)`)
	testFunction = regexp.MustCompile(`(?m)^func ((?:Test|Benchmark|Fuzz|Example)\w*)\(`)
)

// "go test" passes when its pattern matches nothing, so a renamed test would go unnoticed.
func TestMentionedPathsAndTestsExist(t *testing.T) {
	for _, e := range mentioned() {
		dir := root
		if m := folderChange.FindStringSubmatch(e.text); m != nil {
			dir = filepath.Join(root, m[1])
		}
		paths := []string{dir}
		for _, m := range localPath.FindAllStringSubmatch(e.text, -1) {
			paths = append(paths, filepath.Join(dir, strings.TrimSuffix(m[1], "...")))
		}
		var tests []string
		for _, path := range paths {
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s: %v", e.place(), err)
			}
			tests = append(tests, testsIn(path)...)
		}
		if !strings.Contains(e.text, "go test") || strings.Contains(e.text, "/...") {
			continue
		}
		for _, m := range testChoice.FindAllStringSubmatch(e.text, -1) {
			pattern, _, _ := strings.Cut(m[1], "/")
			if pattern != "^$" && !slices.ContainsFunc(tests, regexp.MustCompile(pattern).MatchString) {
				t.Errorf("%s: no test there matches %s", e.place(), pattern)
			}
		}
	}
}

func testsIn(dir string) (names []string) {
	for _, file := range lo.Must(filepath.Glob(filepath.Join(dir, "*_test.go"))) {
		for _, m := range testFunction.FindAllStringSubmatch(string(lo.Must(os.ReadFile(file))), -1) {
			names = append(names, m[1])
		}
	}
	return names
}
