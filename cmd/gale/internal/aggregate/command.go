// Package aggregate is the command "gale aggregate". It is built on Gale's public API alone.
package aggregate

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/galestream/gale/cmd/gale/internal/cli"
	"github.com/galestream/gale/cmd/gale/internal/report"
	"github.com/galestream/gale/cmd/gale/internal/tty"
	"github.com/galestream/gale/cmd/gale/internal/tuning"
	"github.com/galestream/gale/core/provider"
)

// Command returns "gale aggregate".
func Command() *cobra.Command {
	var flags aggregateFlags
	cmd := &cobra.Command{
		Use:   "aggregate --input FILE|GLOB|kafka://HOST:PORT/TOPIC [--where CONDITION] [--by FIELDS] [--sum FIELDS]",
		Short: "Count and sum records by key, exactly once",
		Long: `Count and sum records by key, exactly once. It reads JSON, CSV, Parquet and
access logs, and from Kafka also Avro and Protobuf. With --primary-key it reads
the changes of a table, such as Debezium's, and counts the rows that stand.

A field is named with dots, as in geo.city or items.0.sku. A Kafka record also
has kafka:key, kafka:header.NAME, kafka:time, kafka:topic, kafka:partition and
kafka:offset.

Without --follow, it stops at the end that the input had at the start and prints
the whole table. With --state, the next run goes on from there, also after a
crash. SIGTERM or Ctrl-C commits the batches in flight and exits.

Submitted to a cluster, or with GALE_ETCD, GALE_BLOBS and GALE_CREDENTIALS set,
it is one worker of a topology. The cluster then keeps the state, and --state is
not used.

Secrets come from files or from the environment: GALE_HTTP_TOKEN,
GALE_KAFKA_PASSWORD, GALE_OUTPUT_KAFKA_PASSWORD and GALE_REGISTRY_PASSWORD.`,
		Example: `  gale aggregate --input edits.json.gz --by channel --sum added
  gale aggregate --input 'logs/*.jsonl' --by status,request.method --state data
  gale aggregate --input 'logs/access.log*' --format access-log --where 'status>=500' --by path --top 10
  gale aggregate --input edits.json.gz --by page --sum added --time time --window 1h --top 10 --order sum
  gale aggregate --input orders.jsonl --explode items --by items.sku --sum items.qty --time time --window 1d --zone Europe/Berlin
  gale aggregate --input kafka://localhost:9092/shop.orders --format debezium --primary-key id --by region,shop --sum amount --top 3 --per region --order sum
  gale aggregate --input kafka://localhost:9092/edits --by page --state data --follow --http localhost:8080`,
		Args: noGlobArgs,
		RunE: cli.Action(func(cmd *cobra.Command, _ []string) error { return aggregate(cmd, &flags) }),
	}
	flags.declare(cmd)
	return cmd
}

func noGlobArgs(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return cli.UsageError("unexpected argument %q; to read several files, quote the glob, as in --input 'logs/*.jsonl'", args[0])
	}
	return nil
}

func aggregate(cmd *cobra.Command, flags *aggregateFlags) error {
	flags.role = cli.RoleFromEnv()
	if err := flags.check(cmd); err != nil {
		return err
	}
	if flags.role.Cluster != nil && flags.state != "" {
		cmd.PrintErrln("gale: --state is not used: this process is a worker, and its cluster keeps the state")
		flags.state = ""
	}
	if !slices.Contains(flags.inputs, standardInput) {
		return run(cmd, flags)
	}
	return runOnStandardInput(cmd, flags)
}

func run(cmd *cobra.Command, flags *aggregateFlags) error {
	inputs, err := flags.openInputs()
	if err != nil {
		return err
	}
	flags.guessFormat(cmd.Context(), inputs)
	if err := flags.checkLogFields(); err != nil {
		return err
	}
	sink, err := flags.sink()
	if err != nil {
		return err
	}
	var line *tty.StatusLine
	if flags.role.Cluster == nil {
		line = tty.NewStatusLine(cmd.ErrOrStderr())
	}
	if line != nil {
		cmd.SetErr(line)
	}
	if flags.savedInput != "" {
		cmd.SetErr(folderHider{cmd.ErrOrStderr(), flags.savedInput})
	}
	config, err := flags.config(cli.Logger(cmd))
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	topology, table := flags.pipeline(inputs, sink)
	if err := flags.checkInputs(ctx, inputs); err != nil {
		return notStarted(cmd, flags, err)
	}

	defer tuning.LimitMemory(config.Memory)()
	if config.HTTP != "" {
		defer tuning.AddProcessors()()
	}
	began := time.Now()
	job, err := topology.Start(ctx, config)
	if err != nil {
		return notStarted(cmd, flags, err)
	}
	if url := job.URL(); url != "" {
		cmd.PrintErrf("The dashboard is at %s, and the table at %s/api/tables/%s\n", url, strings.TrimSuffix(url, "/"), table.Name())
	}
	if flags.follow {
		state := flags.state
		if flags.role.Cluster != nil {
			state = "cluster"
		}
		names := lo.Map(inputs, func(in input, _ int) string { return in.source.Info().Input })
		config.Logger.Info("following", "input", strings.Join(names, " and "), "state", state, "txid", job.Stats().Txid)
	}
	if line != nil {
		showProgress(line, job, began)
	}
	if flags.role.Supervised {
		return serveAsWorker(ctx, job, config.Logger)
	}
	err = job.Wait()
	// The table is that of all runs, so it lacks the dead letters of all runs.
	deadLetters := report.KeptLetters(job.Stats())
	quiet := false
	if err == nil && !flags.follow {
		report.WarnOfGaps(cmd, table)
		if err = report.PrintTable(ctx, cmd.OutOrStdout(), table, flags.emptyResult()); report.OutputClosed(err) {
			err = nil
			quiet = deadLetters == 0
		}
	}
	err = withAdvice(ctx, err)
	if !quiet && (err == nil || job.RunStats().Records > 0) {
		err = errors.Join(err, flags.summarize(cmd, job, time.Since(began)))
	}
	if err = errors.Join(err, job.Close()); err != nil {
		return err
	}
	if deadLetters > 0 && !flags.follow {
		return cli.ExitError{Code: cli.ExitDeadLetters, Err: fmt.Errorf("the table leaves out %s", report.Plural(deadLetters, "dead letter"))}
	}
	return nil
}

// notStarted words the end of a run that never began, if a signal was the cause.
func notStarted(cmd *cobra.Command, flags *aggregateFlags, err error) error {
	const interrupted = "interrupted while starting; nothing was counted"
	switch {
	case flags.role.Supervised && errors.Is(err, provider.ErrKilled):
		cmd.PrintErrln("gale:", err)
		return nil
	case cmd.Context().Err() == nil:
		return withAdvice(cmd.Context(), err)
	case flags.follow || flags.role.Supervised && !flags.role.Checking: // a signal is how it is meant to end
		cmd.PrintErrln("gale:", interrupted)
		return nil
	default:
		return errors.New(interrupted)
	}
}
