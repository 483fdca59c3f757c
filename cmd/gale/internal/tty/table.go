package tty

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"strconv"
	"strings"

	"github.com/rivo/uniseg"
)

// maxColumnWidth keeps one long value from pushing every row apart. A longer one is shown whole, and overhangs.
const maxColumnWidth = 60

// maxHeld bounds the bytes of rows that are held back to be measured.
const maxHeld = 8 << 20

// RowWriter takes JSON Lines, in writes of whole lines.
type RowWriter interface {
	io.Writer
	Flush() error
}

// NewRowWriter shows rows as a table on a terminal, and passes them on as they are elsewhere.
func NewRowWriter(w io.Writer) RowWriter {
	out := bufio.NewWriterSize(w, 1<<16)
	if IsTerminal(w) {
		return &alignedTable{out: out}
	}
	return out
}

// alignedTable lays out objects that all have the same fields. It holds rows back
// to measure them, but only some at a time, so a huge table's columns may widen as it goes.
type alignedTable struct {
	out     *bufio.Writer
	held    []byte
	columns []tableColumn
	headed  bool
}

type tableColumn struct {
	name string
	// numeric columns are aligned on the decimal point. fraction is the widest part from there on, and width the widest before.
	numeric         bool
	width, fraction int
}

// cell is a value as it is shown. Only a number has a fraction.
type cell struct {
	text, fraction string
	numeric        bool
}

func (t *alignedTable) Write(lines []byte) (int, error) {
	t.held = append(t.held, lines...)
	if len(t.held) > maxHeld {
		return len(lines), t.Flush()
	}
	return len(lines), nil
}

func (t *alignedTable) Flush() error {
	if err := t.eachRow(t.measure); err != nil {
		return err
	}
	if !t.headed && len(t.columns) > 0 {
		t.headed = true
		t.printHeading()
	}
	if err := t.eachRow(t.print); err != nil {
		return err
	}
	t.held = t.held[:0]
	return t.out.Flush()
}

func (t *alignedTable) eachRow(f func([]cell)) error {
	decoder := json.NewDecoder(bytes.NewReader(t.held))
	var cells []cell
	for decoder.More() {
		if _, err := decoder.Token(); err != nil {
			return err
		}
		for cells = cells[:0]; decoder.More(); {
			var value json.RawMessage
			name, err := decoder.Token()
			if err == nil {
				err = decoder.Decode(&value)
			}
			if err != nil {
				return err
			}
			cells = append(cells, cellOf(value))
			if len(cells) > len(t.columns) {
				t.columns = append(t.columns, tableColumn{name: Printable(name.(string))})
			}
		}
		if _, err := decoder.Token(); err != nil {
			return err
		}
		f(cells)
	}
	return nil
}

func cellOf(value json.RawMessage) cell {
	var text string
	switch first := value[0]; {
	case first == '-' || '0' <= first && first <= '9':
		whole, _, _ := strings.Cut(string(value), ".")
		return cell{text: whole, fraction: string(value[len(whole):]), numeric: true}
	case first != '"' || json.Unmarshal(value, &text) != nil:
		return cell{text: string(value)}
	case text == "" || text == "null" || text[0] == '"' || text != strings.TrimSpace(text):
		// Bare, these would look like another value.
		return cell{text: strconv.QuoteToGraphic(text)}
	default:
		return cell{text: Printable(text)}
	}
}

func (t *alignedTable) measure(cells []cell) {
	for i, cell := range cells {
		c := &t.columns[i]
		c.numeric = c.numeric || cell.numeric
		c.fraction = max(c.fraction, len(cell.fraction))
		if width := uniseg.StringWidth(cell.text); width <= maxColumnWidth {
			c.width = max(c.width, width)
		}
	}
}

func (t *alignedTable) printHeading() {
	names := make([]string, len(t.columns))
	for i := range t.columns {
		c := &t.columns[i]
		c.width = max(c.width, uniseg.StringWidth(c.name)-c.fraction)
		names[i] = pad(c.name, c.width+c.fraction, c.numeric)
	}
	t.printLine(names)
}

func (t *alignedTable) print(cells []cell) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		c := t.columns[i]
		texts[i] = pad(cell.text, c.width, c.numeric) + pad(cell.fraction, c.fraction, false)
	}
	t.printLine(texts)
}

func (t *alignedTable) printLine(texts []string) {
	_, _ = t.out.WriteString(strings.TrimRight(strings.Join(texts, "  "), " ") + "\n") // Flush reports the error
}

func pad(text string, width int, right bool) string {
	spaces := strings.Repeat(" ", max(width-uniseg.StringWidth(text), 0))
	if right {
		return spaces + text
	}
	return text + spaces
}
