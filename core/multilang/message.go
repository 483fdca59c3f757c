package multilang

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/galestream/gale/core"
)

// A message is anything that a child sends.
type message struct {
	Command     string          `json:"command"`
	PID         int64           `json:"pid"`
	ID          json.RawMessage `json:"id"` // raw, so that a spout gets back what it sent
	Anchors     anchors         `json:"anchors"`
	Stream      string          `json:"stream"`
	Task        core.TaskID     `json:"task"` // 0 unless the emit is direct
	Tuple       []any           `json:"tuple"`
	NeedTaskIDs *bool           `json:"need_task_ids"`
	Msg         any             `json:"msg"`
	Level       any             `json:"level"`
	Name        string          `json:"name"`
	Params      any             `json:"params"`

	size int
}

func (m *message) hasID() bool { return len(m.ID) > 0 && string(m.ID) != "null" }

func (m *message) wantsTaskIDs() bool {
	return m.Task == 0 && (m.NeedTaskIDs == nil || *m.NeedTaskIDs)
}

// anchors is a list of ids or, as Storm also allows, a single one.
type anchors []json.RawMessage

func (a *anchors) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		*a = anchors{bytes.Clone(text)}
		return nil
	}
	return json.Unmarshal(text, (*[]json.RawMessage)(a))
}

var errTooLarge = fmt.Errorf("the message is over the limit of %d MiB; split it into smaller ones", MaxMessageSize>>20)

// readMessage returns io.EOF itself if r ends between two messages.
func readMessage(r *bufio.Reader) (*message, error) {
	text, err := readFrame(r)
	if err != nil {
		return nil, err
	}
	m, err := parseMessage(text)
	if err != nil {
		return nil, fmt.Errorf("malformed message %s: %w; standard output is for the protocol alone", excerpt(text), err)
	}
	return m, nil
}

// readFrame returns the text before the next line "end". JSON escapes the line
// breaks in a string, so no value can pass for that line.
func readFrame(r *bufio.Reader) ([]byte, error) {
	var text []byte
	for lineStart := true; ; {
		part, err := r.ReadSlice('\n')
		if lineStart && (string(part) == "end\n" || string(part) == "end\r\n") {
			return text, nil
		}
		lineStart = err == nil
		if len(text) == 0 {
			part = bytes.TrimLeft(part, " \t\r\n")
			if len(part) > 0 && part[0] != '{' {
				return nil, fmt.Errorf("stray output %s; standard output is for the protocol alone, so print to standard error", excerpt(part))
			}
		}
		text = append(text, part...)
		switch {
		case len(text) > MaxMessageSize+len("\r\n"):
			return nil, errTooLarge
		case err == nil || errors.Is(err, bufio.ErrBufferFull):
		case len(text) > 0:
			return nil, fmt.Errorf("%w in the message %s", io.ErrUnexpectedEOF, excerpt(text))
		default:
			return nil, err
		}
	}
}

func parseMessage(text []byte) (*message, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("it is not UTF-8")
	}
	m := &message{size: len(text)}
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	if err := d.Decode(m); err != nil {
		return nil, errors.New(err.Error()) // not wrapped: an EOF here is not the child's
	}
	switch rest := bytes.TrimSpace(text[d.InputOffset():]); {
	case len(rest) > 0:
		return nil, fmt.Errorf(`%s comes before the line "end"`, excerpt(rest))
	case m.Command == "" && m.PID == 0:
		return nil, errors.New(`it has no "command"`)
	case m.Command == "emit" && m.Tuple == nil:
		return nil, errors.New(`an emit needs a list named "tuple"`)
	case m.Command == "metrics" && m.Name == "":
		return nil, errors.New(`a metric needs a "name"`)
	}
	if m.Stream == "" {
		m.Stream = core.DefaultStream
	}
	fromJSON(m.Tuple)
	m.Params = fromJSON(m.Params)
	return m, nil
}

// frame returns v as a message to a child.
func frame(v any) ([]byte, error) {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false) // which would rewrite a spout's ids
	if err := e.Encode(v); err != nil {
		return nil, err
	}
	if b.Len() > MaxMessageSize+len("\n") {
		return nil, errTooLarge
	}
	b.WriteString("end\n")
	return b.Bytes(), nil
}

// excerpt quotes the start of a child's text, for an error.
func excerpt(text []byte) string {
	const most = 200
	text = bytes.TrimSpace(text)
	if len(text) > most {
		return fmt.Sprintf("%q...", text[:most])
	}
	return fmt.Sprintf("%q", text)
}
