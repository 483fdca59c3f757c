package multilang

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
)

func TestMessageSizeLimit(t *testing.T) {
	const head, tail = `{"command":"log","msg":"`, `"}`
	for size, want := range map[int]error{MaxMessageSize: nil, MaxMessageSize + 2: errTooLarge} {
		text := head + strings.Repeat("x", size-len(head+tail)) + tail + "\nend\n"
		if _, err := readMessage(bufio.NewReader(strings.NewReader(text))); !errors.Is(err, want) {
			t.Errorf("%d bytes: got %v, want %v", size, err, want)
		}
	}
}

// FuzzReadMessage checks that the result does not depend on where reads are cut,
// and that a tuple which was accepted can be passed on unchanged.
func FuzzReadMessage(f *testing.F) {
	f.Add([]byte(`{"command":"emit","anchors":"1","tuple":[1,-0.0,1e999,18446744073709551616,"\nend\n",{"a":[null]}]}` + "\nend\n"))
	f.Add([]byte("\r\n{\"command\":\r\n\"ack\",\"id\":\"1\"}\r\nend\r\n"))
	f.Add([]byte("{\"pid\":1}       end\nend\n"))
	f.Add([]byte("end\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := readMessage(bufio.NewReaderSize(bytes.NewReader(text), len(text)+1))
		cut, cutErr := readMessage(bufio.NewReaderSize(bytes.NewReader(text), 16))
		if !reflect.DeepEqual(m, cut) || (err == nil) != (cutErr == nil) {
			t.Fatalf("whole: %+v, %v; cut: %+v, %v", m, err, cut, cutErr)
		}
		if errors.Is(err, io.EOF) && len(bytes.TrimSpace(text)) > 0 {
			t.Fatal("text was dropped without an error")
		}
		if err != nil || m.Tuple == nil {
			return
		}
		values, err := toJSON(m.Tuple, 0)
		if err != nil {
			t.Fatal(err)
		}
		if text, err = frame(map[string]any{"command": "emit", "tuple": values}); err != nil {
			t.Fatal(err)
		}
		again, err := readMessage(bufio.NewReader(bytes.NewReader(text)))
		if err != nil || !reflect.DeepEqual(again.Tuple, m.Tuple) {
			t.Fatalf("%#v came back as %+v, %v", m.Tuple, again, err)
		}
	})
}
