// Galejob runs one of the benchmark's jobs in Gale, through the public API and with default settings.
// The harness starts it, and talks to it as ../child.go describes.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/galestream/gale/bench/internal/digest"
)

var (
	jobName    = flag.String("job", "", "words, sum, yahoo, q5, q8 or orders")
	variant    = flag.String("variant", "", "structs, core, bare, or none")
	name       = flag.String("name", "", "the run's own name, for its consumer group")
	broker     = flag.String("broker", "", "the broker's address")
	topic      = flag.String("topic", "", "the topic to read")
	output     = flag.String("output", "", "the topic that orders writes to")
	inputFile  = flag.String("file", "", "a file to read in place of the topic")
	partitions = flag.Int("partitions", 0, "the topic's partitions")
	dir        = flag.String("dir", "", "the run's folder")
	live       = flag.Bool("live", false, "report progress from committed reads, for each partition")
	profile    = flag.String("profile", "", "the path, less its ending, of profiles of the timed part")
)

// liveEvery is how often a job is asked how far it is, when latency is measured.
const liveEvery = time.Millisecond

// A job is running.
type job struct {
	// records returns the number of records committed, and lanes the same for each partition.
	records func() int64
	lanes   func() ([]int64, error)
	// positions, if set, says how far each partition was read, in place of the consumer group.
	positions func() ([]int64, error)
	// every is how often to ask.
	every time.Duration
	// done is closed if the job stops by itself.
	done <-chan struct{}
	// stop commits what has been read, and returns the result.
	stop func() (digest.Digest, error)
}

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	start := startPipeline
	switch *variant {
	case "core":
		start = startCore
	case "bare":
		start = startBare
	}
	j, err := start()
	if err != nil {
		return err
	}
	fmt.Println("ready")
	if err := serve(j); err != nil {
		return err
	}
	result, err := j.stop()
	if err != nil {
		return err
	}
	positions := []int64{j.records()}
	if j.positions != nil {
		positions, err = j.positions()
	} else if *inputFile == "" {
		positions, err = groupOffsets()
	}
	if err != nil {
		return err
	}
	printNumbers("positions", positions)
	result.Print(os.Stdout)
	fmt.Println("done")
	return nil
}

// serve reports commits and obeys the harness, until that says "stop" or the job fails.
func serve(j *job) error {
	commands := make(chan string)
	go func() {
		defer close(commands)
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			commands <- lines.Text()
		}
	}()
	var timed *meter
	reported, tick := int64(0), time.Tick(j.every)
	for {
		var err error
		select {
		case command := <-commands:
			switch command {
			case "start":
				timed, err = startMeter(j.records())
			case "stop":
				return timed.stop(j.records())
			default:
				return errors.New("the harness has gone")
			}
		case <-tick:
			if records := j.records(); records > reported {
				progress := []int64{records}
				reported = records
				if *live {
					progress, err = j.lanes()
				}
				printNumbers("commit", progress)
			}
		case <-j.done:
			_, err := j.stop()
			return errors.Join(errors.New("the job stopped by itself"), err)
		}
		if err != nil {
			return err
		}
	}
}

func printNumbers(line string, numbers []int64) {
	for _, n := range numbers {
		line += fmt.Sprint(" ", n)
	}
	fmt.Println(line)
}

// groupOffsets returns what the job left in its consumer group when it stopped.
func groupOffsets() ([]int64, error) {
	offsets, all := make([]int64, *partitions), make([]int, *partitions)
	for p := range all {
		all[p] = p
	}
	client := kafkago.Client{Addr: kafkago.TCP(*broker)}
	response, err := client.OffsetFetch(context.Background(), &kafkago.OffsetFetchRequest{GroupID: *name, Topics: map[string][]int{*topic: all}})
	if err != nil {
		return nil, fmt.Errorf("reading the offsets of group %s: %w", *name, err)
	}
	err = response.Error
	for _, p := range response.Topics[*topic] {
		offsets[p.Partition], err = max(0, p.CommittedOffset), errors.Join(err, p.Error)
	}
	return offsets, err
}
