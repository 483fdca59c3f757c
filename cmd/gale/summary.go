package main

import (
	"context"
	"errors"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/galestream/gale/trident"
)

// maxListed is how many dead letters a one-off run lists.
const maxListed = 20

// summarize accounts for every record of the run.
func summarize(cmd *cobra.Command, job *trident.Job, dir string, took time.Duration) error {
	run, all := job.RunStats(), job.Stats()
	cmd.PrintErrf("Read %s in %v: %s counted, %s empty, %s.\n",
		plural(run.Records, "record"), took.Round(time.Millisecond),
		humanize.Comma(run.Records-run.Skipped-run.DeadLetters), humanize.Comma(run.Skipped), plural(run.DeadLetters, "dead letter"))
	if all.Records > run.Records {
		cmd.PrintErrf("With earlier runs: %s, %s.\n", plural(all.Records, "record"), plural(all.DeadLetters, "dead letter"))
	}
	switch {
	case all.DeadLetters == 0:
		return nil
	case dir != "":
		cmd.PrintErrf("To see the dead letters, run 'gale state dead-letters' with --state %q.\n", dir)
		return nil
	}
	listed, enough := int64(0), errors.New("enough")
	err := job.DeadLetters(context.WithoutCancel(cmd.Context()), func(l trident.DeadLetter) error {
		if listed == maxListed {
			return enough
		}
		listed++
		cmd.PrintErrf("  %s:%d: %s\n", l.Partition, l.Offset, l.Cause)
		return nil
	})
	if errors.Is(err, enough) {
		cmd.PrintErrf("  and %s more; run with --state to keep them all\n", humanize.Comma(all.DeadLetters-listed))
		return nil
	}
	return err
}

func plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}
