package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/galestream/gale/trident"
)

// maxListed is how many dead letters a one-off run lists.
const maxListed = 20

const scaleAdvice = "Some numbers have more decimal places than --sum keeps. To count them, start afresh with a larger --scale"

// errEnough ends a scan early.
var errEnough = errors.New("enough")

// summarize accounts for every record of the run.
func summarize(cmd *cobra.Command, job *trident.Job, dir string, took time.Duration) error {
	run, all := job.RunStats(), job.Stats()
	cmd.PrintErrf("Read %s in %v: %s counted, %s empty, %s.\n",
		plural(run.Records, "record"), took.Round(time.Millisecond),
		humanize.Comma(run.Records-run.Skipped-run.DeadLetters), humanize.Comma(run.Skipped), plural(run.DeadLetters, "dead letter"))
	if run.Late > 0 {
		cmd.PrintErrf("Of the dead letters, %s came later than --lateness allows.\n", humanize.Comma(run.Late))
	}
	if all.Records > run.Records {
		cmd.PrintErrf("With earlier runs: %s, %s.\n", plural(all.Records, "record"), plural(all.DeadLetters, "dead letter"))
	}
	if all.DeadLetters == 0 {
		return nil
	}
	toList := int64(0)
	if dir == "" {
		toList = maxListed
	}
	listed, tooFine := int64(0), false
	err := job.DeadLetters(context.WithoutCancel(cmd.Context()), func(l trident.DeadLetter) error {
		if tooFine = tooFine || exceedsScale(l.Cause); listed < toList {
			listed++
			cmd.PrintErrf("  %s:%d: %s\n", l.Partition, l.Offset, l.Cause)
		} else if tooFine {
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	if dir != "" {
		cmd.PrintErrf("To see the dead letters, run 'gale state dead-letters' with --state %q.\n", dir)
	} else if listed < all.DeadLetters {
		cmd.PrintErrf("  and %s more; run with --state to keep them all\n", humanize.Comma(all.DeadLetters-listed))
	}
	if tooFine {
		cmd.PrintErrln(scaleAdvice + ".")
	}
	return nil
}

// exceedsScale goes by the words, which are all that is stored of a cause.
func exceedsScale(cause string) bool {
	return strings.Contains(cause, "decimal places, the column's scale")
}

func plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}
