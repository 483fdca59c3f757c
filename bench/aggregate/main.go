// Aggregate times "gale aggregate", with durable commits, beside a plain Go loop.
// Both run as whole processes on the same file, in turns, and every result is checked.
//
//	cd bench && go run ./aggregate
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/galestream/gale/bench/internal/process"
	"github.com/galestream/gale/bench/internal/requests"
)

func main() {
	rows := flag.Int("rows", 5_000_000, "lines of input")
	rounds := flag.Int("rounds", 5, "runs of each program")
	parent := flag.String("dir", ".", "where the input and the state go; on a disk, not in memory, or commits cost nothing")
	flag.Parse()
	dir, err := os.MkdirTemp(*parent, ".run-")
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(compare(os.Stdout, dir, *rows, max(1, *rounds), 1000, 1_000_000), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

func compare(w io.Writer, dir string, rows, rounds int, keyCounts ...int) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	gale, galeErr := process.Build(dir, "github.com/galestream/gale/cmd/gale")
	loop, loopErr := process.Build(dir, "github.com/galestream/gale/bench/plainloop")
	if err := errors.Join(galeErr, loopErr); err != nil {
		return err
	}
	input, output, state := filepath.Join(dir, "input.jsonl"), filepath.Join(dir, "output"), filepath.Join(dir, "state")
	commands := [][]string{
		{loop, input},
		{gale, "aggregate", "--input", input, "--by", "user", "--sum", "bytes", "--state", state},
	}
	var table strings.Builder
	table.WriteString("| Keys | Program | Seconds (fastest to slowest) | CPU seconds | Million rows/s | Against the loop |\n|---|---|---|---|---|---|\n")
	for _, keys := range keyCounts {
		want, err := requests.Generate(input, rows, keys)
		if err != nil {
			return err
		}
		runs := make([][]process.Cost, len(commands))
		for turn := range rounds * len(commands) {
			i := turn % len(commands)
			cost, err := process.Run(output, commands[i][0], commands[i][1:]...)
			if err == nil {
				err = errors.Join(requests.Check(output, want), os.RemoveAll(state))
			}
			if err != nil {
				return fmt.Errorf("%s at %d keys: %w", filepath.Base(commands[i][0]), keys, err)
			}
			runs[i] = append(runs[i], cost)
		}
		_, baseline, _ := process.Spread(runs[0])
		for i, command := range commands {
			fastest, median, slowest := process.Spread(runs[i])
			fmt.Fprintf(&table, "| %d | %s | %.2f (%.2f to %.2f) | %.2f | %.2f | %.1fx |\n", keys, filepath.Base(command[0]),
				median.Wall.Seconds(), fastest.Wall.Seconds(), slowest.Wall.Seconds(), median.CPU.Seconds(),
				float64(rows)/1e6/median.Wall.Seconds(), baseline.Wall.Seconds()/median.Wall.Seconds())
		}
	}
	_, err = io.WriteString(w, table.String())
	return err
}
