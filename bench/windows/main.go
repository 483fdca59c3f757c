// Windows times a sliding window of 60 slides beside tumbling ones, each with its
// top 10, and watches memory over a million windows that are kept for a while.
//
//	cd bench && go run ./windows
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

func main() {
	rows := flag.Int("rows", 5_000_000, "lines of input for the rates")
	rounds := flag.Int("rounds", 3, "runs of each window")
	windows := flag.Int("windows", 1_000_000, "windows for the memory")
	parent := flag.String("dir", ".", "where the input and the state go")
	flag.Parse()
	dir, err := os.MkdirTemp(*parent, ".run-")
	if err != nil {
		log.Fatal(err)
	}
	rates, ratesErr := compare(dir, *rows, max(1, *rounds), 1000, 100_000)
	fmt.Println(rates)
	memory, memoryErr := watchMemory(dir, *windows)
	fmt.Print(memory)
	if err := errors.Join(ratesErr, memoryErr, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

// compare has 1,000 rows a second of event time, so 10,000 in a slide.
func compare(dir string, rows, rounds int, keyCounts ...int) (string, error) {
	shapes := []ops.Window{ops.Tumbling(10 * time.Second), ops.Tumbling(10 * time.Minute), ops.Sliding(10*time.Minute, 10*time.Second)}
	var table strings.Builder
	table.WriteString("| Keys | Window | Million rows/s | Sliding against it |\n|---|---|---|---|\n")
	for _, keys := range keyCounts {
		in, err := generate(filepath.Join(dir, "input"), rows, keys, time.Millisecond)
		if err != nil {
			return "", err
		}
		times := make([][]time.Duration, len(shapes))
		for turn := range rounds * len(shapes) {
			i := turn % len(shapes)
			took, err := runTop(in, filepath.Join(dir, "state"), shapes[i], 0, nil)
			if err != nil {
				return "", fmt.Errorf("%v at %d keys: %w", shapes[i], keys, err)
			}
			times[i] = append(times[i], took)
		}
		median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[rounds/2].Seconds() }
		for i, shape := range shapes {
			fmt.Fprintf(&table, "| %d | %v | %.2f | %.2f |\n", keys, shape, float64(rows)/1e6/median(i), median(i)/median(len(shapes)-1))
		}
	}
	return table.String(), nil
}

// watchMemory has five rows in each window of a second, and keeps a window for a minute.
func watchMemory(dir string, windows int) (string, error) {
	const perWindow, parts = 5, 5
	in, err := generate(filepath.Join(dir, "input"), perWindow*windows, 1000, time.Second/perWindow)
	if err != nil {
		return "", err
	}
	heap := func() uint64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return m.HeapAlloc
	}
	base, peaks := heap(), make([]uint64, parts)
	_, err = runTop(in, filepath.Join(dir, "state"), ops.Tumbling(time.Second), time.Minute, func(job *trident.Job) {
		for tick := time.Tick(100 * time.Millisecond); ; {
			select {
			case <-job.Done():
				return
			case <-tick:
				part := min(int(job.Stats().Records)*parts/len(in.users), parts-1)
				peaks[part] = max(peaks[part], max(heap(), base)-base)
			}
		}
	})
	var table strings.Builder
	table.WriteString("| Up to window | Most live heap, MiB |\n|---|---|\n")
	for part, peak := range peaks {
		fmt.Fprintf(&table, "| %d | %d |\n", (part+1)*windows/parts, peak>>20)
	}
	return table.String(), err
}
