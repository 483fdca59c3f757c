package aggregate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/galestream/gale/cmd/gale/internal/report"
	"github.com/galestream/gale/cmd/gale/internal/tty"
	"github.com/galestream/gale/cmd/gale/internal/where"
	"github.com/galestream/gale/trident"
)

// maxListed is how many dead letters a one-off run lists.
const maxListed = 20

const scaleAdvice = "Some numbers have more decimal places than --scale allows. To count them, start with new state, and a larger --scale or none"

// errEnough ends a scan early.
var errEnough = errors.New("enough")

// summarize accounts for every record of the run.
func (f *aggregateFlags) summarize(cmd *cobra.Command, job *trident.Job, took time.Duration) error {
	run := job.RunStats()
	all := job.Stats()
	cmd.PrintErrf("Read %s in %v: %s.\n", report.Plural(run.Records, "record"), took.Round(time.Millisecond), f.outcomes(run))
	if missed := run.Late - run.PartlyLate; missed > 0 {
		cmd.PrintErrf("Of the dead letters, %s came later than --lateness allows.\n", humanize.Comma(missed))
	}
	if run.PartlyLate > 0 {
		cmd.PrintErrf("Of those counted, %s came too late for some of their windows.\n", humanize.Comma(run.PartlyLate))
	}
	if all.Records > run.Records {
		cmd.PrintErrf("With earlier runs, %s: %s.\n", report.Plural(all.Records, "record"), f.outcomes(all))
	}
	report.PrintLacking(cmd, job.Lacking())
	if f.time.ignoresZonesClock() {
		cmd.PrintErrf("Windows of %s start by UTC. Only --window 1d, 1w and 1mo follow the clocks in %s.\n", f.time.window.text, f.time.zone)
	}
	for _, sink := range job.Sinks() {
		if sink.Batches > 0 {
			cmd.PrintErrf("The output has yet to get %s of rows; the next run sends them.\n", humanize.IBytes(uint64(sink.Bytes)))
		}
	}
	if all.DroppedLetters > 0 {
		cmd.PrintErrf("Of the job's dead letters, %s had been dropped on purpose.\n", humanize.Comma(all.DroppedLetters))
	}
	if report.KeptLetters(all) == 0 {
		return nil
	}
	return f.listDeadLetters(cmd, job, all.DeadLetters)
}

// listDeadLetters lists the first ones of a one-off run, and otherwise says how to see them.
func (f *aggregateFlags) listDeadLetters(cmd *cobra.Command, job *trident.Job, total int64) error {
	place := f.placeFlag()
	toList := int64(0)
	if place == "" {
		toList = maxListed
	}
	listed := int64(0)
	tooFine := false
	var causes []string
	err := job.DeadLetters(context.WithoutCancel(cmd.Context()), func(l trident.DeadLetter) error {
		tooFine = tooFine || exceedsScale(l.Cause)
		if listed < toList {
			listed++
			causes = append(causes, l.Cause)
			cmd.PrintErrf("  %s: %s\n", tty.Printable(placeOf(l)), tty.Printable(l.Cause))
		} else if tooFine {
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	if place != "" {
		cmd.PrintErrf("To see the dead letters, run 'gale state dead-letters' with %s.\n", place)
	} else if listed < total {
		cmd.PrintErrf("  and %s more; run with --state to keep them all\n", humanize.Comma(total-listed))
	}
	if tooFine {
		cmd.PrintErrln(scaleAdvice + ".")
	}
	// Advice is for a slip in the flags, which fails many records in one way.
	for advice, count := range lo.CountValuesBy(causes, adviceFor) {
		if advice != "" && count == maxListed {
			cmd.PrintErrln(advice + ".")
		}
	}
	return nil
}

// placeOf returns where a dead letter's record was. A table's row has no such place, and is shown itself.
func placeOf(l trident.DeadLetter) string {
	if l.Partition == "" && l.Row != "" {
		return fmt.Sprintf("%.100s", l.Row)
	}
	return fmt.Sprintf("%s:%d", l.Partition, l.Offset)
}

func (f *aggregateFlags) outcomes(s trident.Stats) string {
	read := s.Records - s.Skipped - s.DeadLetters
	unread := fmt.Sprintf("%s skipped, %s", humanize.Comma(s.Skipped), report.Plural(s.DeadLetters, "dead letter"))
	ofElements := lo.CountBy(f.conditions, func(c where.Condition) bool { return inElement(f.explode, c.Field) })
	switch {
	case f.readsTable():
		return fmt.Sprintf("%s applied to the table, %s", humanize.Comma(read), unread)
	case len(f.conditions) == 0:
		return fmt.Sprintf("%s counted, %s", humanize.Comma(read), unread)
	case ofElements == 0:
		return fmt.Sprintf("%s counted, %s filtered, %s", humanize.Comma(read-s.Filtered), humanize.Comma(s.Filtered), unread)
	case ofElements == len(f.conditions):
		return fmt.Sprintf("%s exploded, %s; %s filtered", humanize.Comma(read), unread, report.Plural(s.Filtered, "element"))
	default: // the job has one count for all its filters
		return fmt.Sprintf("%s taken, %s; %s of them and of their elements filtered", humanize.Comma(read), unread, humanize.Comma(s.Filtered))
	}
}

// exceedsScale goes by the words, which are all that is stored of a cause.
func exceedsScale(cause string) bool {
	return strings.Contains(cause, "decimal places, the column's scale")
}
