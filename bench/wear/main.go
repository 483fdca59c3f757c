// Wear measures what a job writes to its disk while it follows a slow topic, and
// how long a record takes from its producer to a read.
//
//	cd bench && go run ./wear
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/galestream/gale/bench/internal/kafkanode"
	"github.com/galestream/gale/bench/internal/process"
)

// limit is the most MiB a second that may be written in any interval.
const limit = 3

const warmUpTime = 30 * time.Second

type settings struct {
	duration, interval time.Duration
	rate, keys         int
	partitions         int
	// window and slide are zero for a table without windows.
	window, slide time.Duration
	// flags are added to those of gale aggregate.
	flags []string
	// dir is on the disk that is measured.
	dir    string
	broker string
}

// rowsPerRecord is the number of windows that each record counts in.
func (s settings) rowsPerRecord() int64 {
	if s.window == 0 {
		return 1
	}
	return int64(s.window / s.slide)
}

func main() {
	var s settings
	flag.DurationVar(&s.duration, "duration", 10*time.Minute, "how long each program follows the topic")
	flag.DurationVar(&s.interval, "interval", 10*time.Second, "how often the disk's counter is read")
	flag.IntVar(&s.rate, "rate", 1000, "records a second")
	flag.IntVar(&s.keys, "keys", 1000, "distinct keys, which come in turn")
	flag.IntVar(&s.partitions, "partitions", 4, "the topic's partitions")
	flag.DurationVar(&s.window, "window", 0, "count in windows of this length")
	flag.DurationVar(&s.slide, "slide", 0, "start a window this often; it must divide -window")
	flag.StringVar(&s.dir, "dir", ".", "where the state goes; nothing else should write to its disk")
	flag.StringVar(&s.broker, "broker", "", "the address of a broker that is running (default: start one, with its files in memory)")
	port := flag.Int("port", 19292, "the port of the broker that is started; it takes the next one too")
	flags := flag.String("flags", "", "more flags for gale aggregate, such as '--parallelism 8 --output out'")
	program := flag.String("gale", "", "the gale program to measure (default: build this checkout's)")
	against := flag.String("against", "", "another gale program, which is then measured for the ratios")
	flag.Parse()
	s.flags = strings.Fields(*flags)
	if s.window > 0 {
		s.slide = cmp.Or(s.slide, s.window)
		s.flags = append(s.flags, "--time", "time", "--lateness", "10s", "--window", s.window.String(), "--slide", s.slide.String())
	}
	if err := run(s, *port, *program, *against); err != nil {
		log.Fatal(err)
	}
}

func run(s settings, port int, program, against string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	// The broker's files stay in memory, and so out of the disk's counter.
	memory, err := os.MkdirTemp("/dev/shm", "gale-wear-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(memory)) }()
	if program == "" {
		var built string
		built, err = os.MkdirTemp("", "gale-wear-")
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(built)) }()
		program, err = process.Build(built, "github.com/galestream/gale/cmd/gale")
		if err != nil {
			return err
		}
	}
	if s.broker == "" {
		node, startErr := kafkanode.Start(memory, port)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, node.Stop()) }()
		s.broker = node.Address
	}

	// A broker whose code has yet to be compiled would slow the first program alone.
	warmUp := s
	warmUp.duration, warmUp.interval = warmUpTime, warmUpTime
	if _, err := measure(ctx, warmUp, program); err != nil {
		return err
	}
	ours, err := measure(ctx, s, program)
	if err != nil {
		return err
	}
	fmt.Println(ours)
	if against != "" {
		theirs, err := measure(ctx, s, against)
		if err != nil {
			return err
		}
		fmt.Println(theirs)
		fmt.Println(ours.over(theirs))
	}
	if ours.worst() >= limit {
		return fmt.Errorf("an interval had %.2f MiB/s, and the limit is %d", ours.worst(), limit)
	}
	return nil
}
