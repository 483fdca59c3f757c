//go:build unix

package manual

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/test/kafkatest"
)

// A node is the Kafka broker of one page. Pages name their topics, so they cannot share one.
type node struct {
	addr string
	// function defines kafka_node, which takes the place of .ci/kafka in the shell.
	function string

	t    *testing.T
	fake *kafkatest.Broker // nil if the script really runs
	dir  string
}

// standIn leaves its arguments and input in a folder, for catchUp.
const standIn = `kafka_node() { echo "$@" >%[1]q/args; if [[ $1 == produce ]]; then cat -- "$3" >%[1]q/lines; fi; }`

func newNode(t *testing.T, p page) *node {
	n := &node{t: t, dir: t.TempDir()}
	starts := slices.ContainsFunc(p.commands(), func(c command) bool { return strings.HasSuffix(c.text, ".ci/kafka start") })
	if starts && kafkatest.Real() {
		n.addr = kafkatest.DeadAddr(t)
		port := func(addr string) string { return lo.T3(net.SplitHostPort(addr)).B }
		script := []string{filepath.Join(root, ".ci/kafka"), "--dir", n.dir, "--port", port(n.addr), "--controller-port", port(kafkatest.DeadAddr(t))}
		n.function = fmt.Sprintf(`kafka_node() { %s "$@"; }`, strings.Join(lo.Map(script, func(word string, _ int) string { return strconv.Quote(word) }), " "))
		t.Cleanup(func() { lo.Must0(exec.Command("bash", append(script, "stop")...).Run()) })
		return n
	}
	n.fake = kafkatest.Fake(t)
	n.addr, n.function = n.fake.Addr, fmt.Sprintf(standIn, n.dir)
	if p.path == "README.md" { // it takes the reader to have such a topic
		n.fake.Create("orders", 1)
		n.produce("orders", filepath.Join(root, "trident/testdata/orders.jsonl"))
	}
	return n
}

// catchUp does what the last command asked of the stand-in, if anything.
func (n *node) catchUp() {
	path := filepath.Join(n.dir, "args")
	asked, err := os.ReadFile(path)
	if err != nil {
		return
	}
	lo.Must0(os.Remove(path))
	switch args := strings.Fields(string(asked)); args[0] {
	case "start", "stop":
	case "topic":
		n.fake.Create(args[1], lo.Must(strconv.Atoi(cmp.Or(lo.NthOrEmpty(args, 2), "4"))))
	case "produce":
		n.produce(args[1], filepath.Join(n.dir, "lines"))
	default:
		n.t.Fatalf("nothing stands in for .ci/kafka %s", asked)
	}
}

func (n *node) produce(topic, file string) {
	n.fake.Produce(topic, strings.Split(strings.TrimSpace(string(lo.Must(os.ReadFile(file)))), "\n")...)
}
