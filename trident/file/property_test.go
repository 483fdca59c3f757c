package file_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/coordinator"
)

var seeds = flag.Int("seeds", 72, "how many random histories to try")

// model writes logs and remembers each line with its number. It knows nothing of positions.
type model struct {
	*job
	random  *rand.Rand
	inside  bool   // rotated files stay in the pattern
	header  string // starts every file
	written map[numberedText]int
	serial  int
}

type numberedText struct {
	number int64
	text   string
}

type logFile struct {
	name        string
	lines       int64
	rest        string // of a line that is half written
	generations int
	last        string // the newest rotated file, until it is compressed
}

func (m *model) emit(f *logFile, texts ...string) string {
	var b strings.Builder
	for _, text := range texts {
		f.lines++
		m.written[numberedText{f.lines, text}]++
		b.WriteString(text + []string{"\n", "\r\n"}[m.random.IntN(2)])
	}
	return b.String()
}

func (m *model) unique(pad int) string {
	m.serial++
	return fmt.Sprint(m.serial, strings.Repeat("x", pad))
}

// begin starts a file. Its first own line is what tells it from the file before.
func (m *model) begin(f *logFile) {
	f.lines = 0
	m.write(f.name, m.emit(f, append(strings.Fields(m.header), m.unique(0))...))
}

func (m *model) grow(f *logFile) {
	text := f.rest
	for range m.random.IntN(20) + 1 {
		switch m.random.IntN(100) {
		case 0:
			text += m.emit(f, m.unique(m.random.IntN(300<<10)))
		case 1, 2, 3:
			text += m.emit(f, "")
		default:
			text += m.emit(f, m.unique(m.random.IntN(200)))
		}
	}
	cut := len(text)
	if m.follow && m.random.IntN(2) == 0 {
		cut = m.random.IntN(len(text) + 1)
	}
	m.add(f.name, text[:cut])
	f.rest = text[cut:]
}

func (m *model) finishLine(f *logFile) {
	m.add(f.name, f.rest)
	f.rest = ""
}

func (m *model) rotate(f *logFile) {
	m.finishLine(f)
	f.generations++
	f.last = fmt.Sprint(f.name, ".", f.generations)
	if m.random.IntN(2) == 0 {
		m.move(f.name, f.last)
	} else {
		m.write(f.last, m.content(f.name))
		m.maybeRead()
		m.must(os.Truncate(m.path(f.name), 0))
	}
	m.begin(f)
	if !m.inside {
		// A generation that leaves the pattern unseen would be refused.
		m.must(m.drain(100 * time.Millisecond))
		m.must(m.drain(100 * time.Millisecond))
	}
}

func (m *model) compress(f *logFile) {
	if f.last == "" {
		return
	}
	z := zipped(m.content(f.last))
	cut := m.random.IntN(len(z))
	m.write(f.last+".gz", z[:cut])
	m.maybeRead()
	m.add(f.last+".gz", z[cut:])
	m.maybeRead()
	m.remove(f.last)
	f.last = ""
}

// maybeRead comes in the middle of a change. Only a follower is made to run then:
// a bounded reader would wait for the change to end.
func (m *model) maybeRead() {
	if m.follow {
		m.act()
	}
}

// act commits a Read, drops one in a crash or for a retry, restarts or does nothing.
func (m *model) act() {
	m.limit = coordinator.Limit{Rows: 1 << m.random.IntN(12), Bytes: 1 << (m.random.IntN(16) + 6)}
	var err error
	switch m.random.IntN(7) {
	case 6:
		_, _, err = m.read(60 * time.Millisecond)
		if m.reader != nil {
			m.retry()
		}
	case 0:
		_, _, err = m.read(60 * time.Millisecond)
		m.stop()
	case 1:
		m.stop()
	case 2, 3, 4:
		err = m.step(60 * time.Millisecond)
	}
	if !errors.Is(err, io.EOF) {
		m.must(err)
	} else if !m.follow {
		m.stop()
	}
}

func TestRandomHistories(t *testing.T) {
	count := *seeds
	if testing.Short() {
		count = 12 // one of each kind of history
	}
	for seed := range uint64(count) {
		pattern, inside := "*.log", seed%4 < 2
		if inside {
			pattern += "*"
		}
		scenario(t, fmt.Sprint("seed ", seed), pattern, seed%2 == 0, func(j *job) {
			m := &model{job: j, random: rand.New(rand.NewPCG(seed, 0)), inside: inside, written: map[numberedText]int{}}
			m.header = []string{"", "header", preamble}[seed%3]
			m.run()
		})
	}
}

func (m *model) run() {
	files := []*logFile{{name: "a.log"}, {name: "b.log"}}
	for _, f := range files {
		m.begin(f)
	}
	m.must(m.step(quiet))
	for range 40 {
		f := files[m.random.IntN(len(files))]
		switch m.random.IntN(10) {
		case 0, 1:
			m.rotate(f)
		case 2:
			m.compress(f)
		case 3:
			m.replace(f.name, m.content(f.name))
		default:
			m.grow(f)
		}
		m.act()
	}
	for _, f := range files {
		m.finishLine(f)
	}
	m.limit = roomy
	m.must(m.drain(3 * time.Second))
	m.stop()
	m.must(m.drain(3 * time.Second))

	for _, l := range m.lines {
		m.written[numberedText{l.number, l.text}]--
	}
	for l, missing := range m.written {
		if missing != 0 {
			m.t.Fatalf("line %d, %.20q: the count is off by %d", l.number, l.text, -missing)
		}
	}
}
