package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"unicode/utf8"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/galestream/gale/trident"
)

func stateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "state",
		Short: "Read, back up or mend the state that a stopped job left in a folder",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return usageError("name a subcommand") },
	}
	dir := cmd.PersistentFlags().String("state", "", "the job's state folder")
	lo.Must0(cmd.MarkPersistentFlagDirname("state"))
	cmd.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		if err := checkFlags(cmd, args); err != nil || *dir != "" || cmd.HasSubCommands() {
			return err
		}
		return usageError("name the job's folder with --state")
	}
	inspect := func(do func(*cobra.Command, *trident.Stored, []string) error) func(*cobra.Command, []string) error {
		return action(func(cmd *cobra.Command, args []string) error {
			stored, err := trident.Inspect(*dir)
			if err != nil {
				return err
			}
			if err = do(cmd, stored, args); outputClosed(err) {
				err = nil
			}
			return errors.Join(err, stored.Close())
		})
	}
	cmd.AddCommand(setAsideCommand(inspect), dropCommand(inspect), backupCommand(inspect), restoreCommand(dir), &cobra.Command{
		Use:     "ls --state DIR",
		Short:   "List the job, its streams, tables and sinks, and its dead letters",
		Example: "  gale state ls --state data",
		Args:    cobra.NoArgs,
		RunE:    inspect(listState),
	}, &cobra.Command{
		Use:     "verify --state DIR",
		Short:   "Read and check all that is stored, and name what is damaged",
		Example: "  gale state verify --state data",
		Args:    cobra.NoArgs,
		RunE:    inspect(verify),
	}, &cobra.Command{
		Use:     "dump TABLE --state DIR",
		Short:   "Print a table",
		Example: "  gale state dump aggregate --state data",
		Args:    cobra.ExactArgs(1),
		RunE:    inspect(dump),
	}, &cobra.Command{
		Use:     "dead-letters --state DIR",
		Short:   "Print the records that were set aside, with their positions and causes, as JSON Lines",
		Example: "  gale state dead-letters --state data",
		Args:    cobra.NoArgs,
		RunE:    inspect(printDeadLetters),
	})
	return cmd
}

type inspector = func(do func(*cobra.Command, *trident.Stored, []string) error) func(*cobra.Command, []string) error

func dump(cmd *cobra.Command, stored *trident.Stored, args []string) error {
	table, err := stored.Table(args[0])
	if err != nil {
		return err
	}
	warnOfGaps(cmd, table)
	return printTable(cmd.Context(), cmd.OutOrStdout(), table, "")
}

func warnOfGaps(cmd *cobra.Command, table *trident.Table) {
	if gaps := table.Gaps(); len(gaps) > 0 {
		cmd.PrintErrf("gale: table %s is partial: it has missed the input of %s\n", table.Name(), gapsText(gaps))
	}
}

// deadLetterLine shows bytes as text where they are text, and otherwise as base64.
type deadLetterLine struct {
	Txid         uint64          `json:"txid"`
	Stream       string          `json:"stream,omitempty"`
	Partition    string          `json:"partition,omitempty"`
	Offset       *int64          `json:"offset,omitempty"`
	Step         string          `json:"step"`
	Cause        string          `json:"cause"`
	Key          string          `json:"key,omitempty"`
	KeyBase64    []byte          `json:"key_base64,omitempty"`
	Record       string          `json:"record,omitempty"`
	RecordBase64 []byte          `json:"record_base64,omitempty"`
	Row          json.RawMessage `json:"row,omitempty"`
}

func printDeadLetters(cmd *cobra.Command, stored *trident.Stored, _ []string) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	err := stored.DeadLetters(cmd.Context(), func(l trident.DeadLetter) error {
		line := deadLetterLine{
			Txid: l.Txid, Stream: l.Stream, Partition: l.Partition, Step: l.Step, Cause: l.Cause,
			Offset: lo.Ternary(l.Row == "", &l.Offset, nil), Row: json.RawMessage(l.Row),
		}
		line.Key, line.KeyBase64 = textOrBytes(l.Key)
		line.Record, line.RecordBase64 = textOrBytes(l.Value)
		return encoder.Encode(line)
	})
	return errors.Join(err, out.Flush())
}

func textOrBytes(b []byte) (string, []byte) {
	if utf8.Valid(b) {
		return string(b), nil
	}
	return "", b
}
