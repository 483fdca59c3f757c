package multilang_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/galestream/gale/core/multilang"
)

// The children of these tests are the test binary itself, with this variable
// naming one of the programs below. They share no code with the package.
const childVariable = "GALE_TEST_CHILD"

type object = map[string]any

// input is a message to a child.
type input struct {
	Command, Comp, Stream, PIDDir string
	ID, Conf, Context             json.RawMessage
	Task                          int
	Tuple                         []json.RawMessage
}

func (in input) word() (s string) {
	_ = json.Unmarshal(in.Tuple[0], &s) // anything else is no word
	return s
}

type client struct {
	r     *bufio.Reader
	hello input
	ahead []input // read while waiting for task ids
}

func (c *client) read() []byte {
	line, _ := c.r.ReadBytes('\n')
	if end, _ := c.r.ReadString('\n'); end != "end\n" {
		os.Exit(0)
	}
	return line
}

func decode(line []byte) (in input) {
	if err := json.Unmarshal(line, &in); err != nil {
		panic(err)
	}
	return in
}

func (c *client) next() (in input) {
	if len(c.ahead) == 0 {
		return decode(c.read())
	}
	in, c.ahead = c.ahead[0], c.ahead[1:]
	return in
}

func (c *client) taskIDs() json.RawMessage {
	for {
		line := c.read()
		if line[0] == '[' {
			return line
		}
		c.ahead = append(c.ahead, decode(line))
	}
}

func say(m object) {
	text, err := json.Marshal(m)
	if err != nil {
		panic(err)
	}
	fmt.Printf("%s\nend\n", text)
}

func emit(in input, values ...any) {
	say(object{"command": "emit", "anchors": []any{in.ID}, "tuple": values, "need_task_ids": false})
}

func ack(in input) { say(object{"command": "ack", "id": in.ID}) }

func (c *client) bolt(execute func(input)) {
	for {
		if in := c.next(); in.Task == -1 && in.Stream == "__heartbeat" {
			say(object{"command": "sync"})
		} else {
			execute(in)
		}
	}
}

func runChild(name string) {
	switch name {
	case "broken":
		fmt.Fprintln(os.Stderr, "no module named storm")
		os.Exit(1)
	case "mute":
		time.Sleep(time.Minute)
	case "parent":
		runParent()
	}
	c := &client{r: bufio.NewReader(os.Stdin)}
	c.hello = c.next()
	if err := os.WriteFile(filepath.Join(c.hello.PIDDir, strconv.Itoa(os.Getpid())), nil, 0o600); err != nil {
		panic(err)
	}
	say(object{"pid": os.Getpid()})
	map[string]func(){"obey": c.obey, "slow": c.slow, "batch": c.batch, "spout": c.spout}[name]()
}

// obey does what each tuple's first value says, and otherwise passes the tuple on.
func (c *client) obey() {
	c.bolt(func(in input) {
		switch verb, rest, _ := strings.Cut(in.word(), " "); verb {
		case "write":
			fmt.Print(strings.ReplaceAll(rest, "$ID", string(in.ID)))
		case "fail":
			say(object{"command": "fail", "id": in.ID})
			return
		case "hold":
			return
		case "exit":
			os.Exit(3)
		case "hang":
			emit(in, os.Getpid())
			time.Sleep(time.Minute)
		case "chatter": // at the second tick, which a bolt that is ending makes for itself
			for ticks := 0; ticks < 2; say(object{"command": "sync"}) {
				if c.next().Stream == "__tick" {
					ticks++
				}
			}
			say(object{"command": "metrics", "name": "chatter"})
			for range time.Tick(10 * time.Millisecond) {
				say(object{"command": "log", "msg": "busy"})
			}
		case "huge":
			emit(in, strings.Repeat("x", multilang.MaxMessageSize))
		case "stderr":
			fmt.Fprintln(os.Stderr, rest)
		case "hello":
			emit(in, fmt.Sprintf(`{"conf":%s,"context":%s}`, c.hello.Conf, c.hello.Context))
		case "env":
			emit(in, os.Getenv(rest))
		case "args":
			emit(in, os.Args[1:])
		case "pid":
			emit(in, os.Getpid())
		case "spawn":
			cmd := exec.Command(os.Args[0])
			cmd.Env, cmd.Stdout = append(os.Environ(), childVariable+"=mute"), os.Stdout
			if err := cmd.Start(); err != nil {
				panic(err)
			}
			emit(in, cmd.Process.Pid)
		case "tasks":
			say(object{"command": "emit", "tuple": []any{"where"}})
			emit(in, c.taskIDs())
		case "text":
			emit(in, string(in.Tuple[1]))
		default:
			emit(in, in.Tuple[0])
		}
		ack(in)
	})
}

// slow asks for the task ids of every emit, and emits how much it has read ahead.
func (c *client) slow() {
	c.bolt(func(in input) {
		time.Sleep(time.Millisecond)
		say(object{"command": "emit", "anchors": in.ID, "tuple": []any{len(c.ahead)}})
		c.taskIDs()
		ack(in)
	})
}

// batch holds tuples, silently, until a tick, and then emits their number.
func (c *client) batch() {
	work, _ := time.ParseDuration(os.Getenv("WORK"))
	var held []input
	c.bolt(func(in input) {
		if in.Comp != "__system" || in.Stream != "__tick" {
			time.Sleep(work)
			held = append(held, in)
			return
		}
		if len(held) > 0 {
			emit(in, len(held))
		}
		for _, in := range held {
			ack(in)
		}
		held = nil
	})
}

// spout writes one of its arguments for each next, and reports other commands
// as metrics.
func (c *client) spout() {
	for script := os.Args[1:]; ; say(object{"command": "sync"}) {
		switch in := c.next(); {
		case in.Command != "next":
			say(object{"command": "metrics", "name": in.Command, "params": string(in.ID)})
		case len(script) == 0:
		case script[0] == "exit":
			os.Exit(3)
		case script[0] == "hang":
			time.Sleep(time.Minute)
		default:
			fmt.Print(script[0], "\nend\n")
			if !strings.Contains(script[0], "need_task_ids") && !strings.Contains(script[0], `"task"`) {
				say(object{"command": "metrics", "name": "tasks", "params": strings.TrimSpace(string(c.taskIDs()))})
			}
			script = script[1:]
		}
	}
}
