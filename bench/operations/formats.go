package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/trident/file"
	"github.com/galestream/gale/trident/file/parquet"
)

// copyPath is where the input's copy of some name is.
func (in *input) copyPath(name string) string { return filepath.Join(filepath.Dir(in.path), name) }

// copying sets up a file that has the input in another form.
func copying(name string, contentOf func(in *input) content) func(j *job) error {
	return func(j *job) error {
		path := j.in.copyPath(name)
		return j.in.copyOnce(path, func() error { return create(path, contentOf(j.in)) })
	}
}

// fromFile counts the input as another format has it.
func fromFile(name string, f batch.Format, contentOf func(in *input) content) operation {
	return operation{name: name, want: squares, setUp: copying(name, contentOf), build: func(j *job) reading {
		return squaresOf(count(j.Stream("events", file.Lines(j.in.copyPath(name)), f)))
	}}
}

func spelt(header, line string) func(in *input) content {
	return func(in *input) content { return in.spelt(header, line) }
}

const (
	csvHeader = "time,user,method,page,status,bytes\n"
	csvLine   = "%d,user-%07d,GET,/i/%d,200,%d\n"
)

func withTabs(csv string) string { return strings.ReplaceAll(csv, ",", "\t") }

func jsonArray(in *input) content {
	return func(w io.Writer) error {
		before := "[\n"
		for row := range in.users {
			object := in.appendRow([]byte(before), strings.TrimSpace(jsonLine), row)
			if _, err := w.Write(object); err != nil {
				return err
			}
			before = ",\n"
		}
		_, err := io.WriteString(w, "\n]\n")
		return err
	}
}

func accessLog(in *input) content {
	const line = `192.0.2.7 - %s [%s] "GET %s HTTP/1.1" 200 %d "-" "curl/8.5.0"` + "\n"
	return func(w io.Writer) error {
		for row := range in.users {
			e := in.event(row)
			if _, err := fmt.Fprintf(w, line, e.User, e.Time.Format("02/Jan/2006:15:04:05 -0700"), e.Page, e.Bytes); err != nil {
				return err
			}
		}
		return nil
	}
}

type visitor struct {
	User string `json:"user"`
}

// secondCell is a format that a user might write.
func secondCell(line []byte, emit func(visitor)) error {
	_, rest, _ := bytes.Cut(line, []byte(","))
	user, _, found := bytes.Cut(rest, []byte(","))
	if !found {
		return errors.New("it has fewer than three cells")
	}
	emit(visitor{string(user)})
	return nil
}

const (
	fromFunction = "From a format.Func"
	fromParquet  = "From Parquet"
)

var callingSecondCell = plainLoop{does: "Calls the function", prepare: func(j *job) (func() error, error) {
	data, err := os.ReadFile(j.in.copyPath(fromFunction))
	lines := slices.Collect(bytes.Lines(data))
	return func() error {
		var last visitor
		for _, line := range lines {
			if err := secondCell(line, func(v visitor) { last = v }); err != nil {
				return err
			}
		}
		if last.User == "" {
			return errors.New("the function gave no user")
		}
		return nil
	}, err
}}

var formats = []operation{
	fromFile("From CSV", format.CSV[event](), spelt(csvHeader, csvLine)),
	fromFile("From TSV", format.TSV[event](), spelt(withTabs(csvHeader), withTabs(csvLine))),
	fromFile("From text", format.Text("user"), spelt("", "user-%07[2]d\n")),
	fromFile("From a JSON array", format.JSON[event](), jsonArray),
	fromFile("From an access log", format.AccessLog(), accessLog),
	fromFile(fromFunction, format.Func(secondCell), spelt("", csvLine)).beside(callingSecondCell),
	{name: fromParquet, want: squares, setUp: copying(fromParquet, snappyParquet), build: func(j *job) reading {
		return squaresOf(count(j.Stream("events", parquet.Files(j.in.copyPath(fromParquet)), format.Parquet[event]())))
	}},
}
