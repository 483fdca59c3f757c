package main

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"log"
	"os"
	"path/filepath"

	"github.com/galestream/gale/bench/nexmark/internal/events"
)

// An input is a generator's first events, and the files that hold them and q13's table.
type input struct {
	events.Generator
	count int64
	// name changes with the events, so that nothing kept from other ones is taken for these.
	name                 string
	eventsFile, sideFile string
}

// makeInput writes the files that dir does not have yet.
func makeInput(dir string, g events.Generator, count int64) (input, error) {
	var sample []byte
	for i := range int64(1000) {
		sample = g.Append(sample, i*(count/1000))
	}
	name := fmt.Sprintf("events-%d-%08x", count, crc32.ChecksumIEEE(sample))
	in := input{g, count, name, filepath.Join(dir, name+".jsonl"), filepath.Join(dir, "side-input.csv")}
	if err := os.WriteFile(in.sideFile, events.SideInput(), 0o644); err != nil {
		return in, err
	}
	if _, err := os.Stat(in.eventsFile); err == nil {
		return in, nil
	}
	log.Print("writing ", in.eventsFile)
	partial := in.eventsFile + ".part"
	if err := in.write(partial); err != nil {
		return in, err
	}
	return in, os.Rename(partial, in.eventsFile)
}

func (in input) write(path string) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(f, 1<<20)
	var line []byte
	for i := int64(0); i < in.count && err == nil; i++ {
		line = append(in.Append(line[:0], i), '\n')
		_, err = w.Write(line)
	}
	return errors.Join(err, w.Flush(), f.Sync(), f.Close())
}
