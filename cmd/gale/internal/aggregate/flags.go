package aggregate

import (
	"cmp"
	"log/slog"
	"net"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/galestream/gale/cmd/gale/internal/cli"
	"github.com/galestream/gale/cmd/gale/internal/kafkaflags"
	"github.com/galestream/gale/cmd/gale/internal/report"
	"github.com/galestream/gale/cmd/gale/internal/where"
	"github.com/galestream/gale/trident"
)

type aggregateFlags struct {
	inputs []string
	// savedInput is the one among them that is a copy of standard input.
	savedInput string
	start      string
	format     formatFlags
	primaryKey []string
	explode    string
	where      []string
	conditions []where.Condition
	by         []string
	results    resultFlags
	time       timeFlags

	output       string
	state, group string
	follow       bool
	role         cli.Role

	http, tokenFile    string
	hosts              []string
	kafka, outputKafka kafkaflags.Flags

	skipLost, skipTrial, allowGaps bool
	parallelism, batchRows         int
	memory                         byteSize
}

func (f *aggregateFlags) declare(cmd *cobra.Command) {
	f.memory = 512 << 20
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.inputs, "input", nil, "a `file`, which may be compressed, a glob, - for standard input, or "+kafkaForm+"[,topic]; may be repeated")
	flags.StringVar(&f.start, "start", startAtEarliest, "`where` a new job starts in its topics: earliest, latest, an RFC 3339 time, or group:NAME for a consumer group's offsets")
	f.format.declare(cmd)
	flags.StringSliceVar(&f.primaryKey, "primary-key", nil, "the input is the changes of a table with these `fields` as its key, and results are of the table as it stands")
	flags.StringVar(&f.explode, "explode", "", "make a row of each element of this `list`, whose fields are then LIST.NAME; count counts elements")
	flags.StringArrayVar(&f.where, "where", nil, "a `condition` such as 'status>=500', with =, !=, <, <=, >, >=, or ~ or !~ and a regular expression; may be repeated, and all must hold; null passes none")
	flags.StringSliceVar(&f.by, "by", nil, "`fields` to group by, such as geo.city or tags.0; keys are text, and a missing one is null")
	f.results.declare(cmd)
	f.time.declare(cmd)
	flags.StringVar(&f.output, "output", "", "also send changed rows, exactly once, to a folder or "+kafkaForm+"; needs --state")
	flags.StringVar(&f.state, "state", "", "keep state in this folder and resume from it (default: a one-off run)")
	flags.BoolVar(&f.follow, "follow", false, "keep reading as the input grows; needs --state")
	flags.StringVar(&f.http, "http", "", "serve the dashboard, the table and metrics at this `address`, such as localhost:8080")
	flags.StringVar(&f.tokenFile, "http-token-file", "", "a `file` with the token that requests must bring, which any address but loopback needs (default: $"+tokenVariable+")")
	flags.StringSliceVar(&f.hosts, "http-host", nil, "further DNS `names` by which the server is reached")
	flags.StringVar(&f.group, "group", "", "the Kafka consumer group that offsets are mirrored to (default: one of the job's own, which the log names)")
	flags.BoolVar(&f.skipLost, "skip-lost", false, "go on when unread records are gone, and read a replaced or cut file as a new one")
	flags.BoolVar(&f.skipTrial, "skip-trial", false, "go on although a new job's first 1,000 records all fail, or all lack a named field")
	flags.BoolVar(&f.allowGaps, "allow-gaps", false, "go on with a table that was dropped, and so lacks the input read before")
	flags.IntVar(&f.parallelism, "parallelism", 0, "tasks in each stage (default: the number of cores)")
	flags.IntVar(&f.batchRows, "batch-rows", 0, "the most records in one batch (default 262144)")
	flags.Var(&f.memory, "memory", "memory for the table; what does not fit stays on disk")
	flags.AddFlagSet(f.kafka.Declare("kafka-"))
	f.outputKafka.Declare("output-kafka-").VisitAll(func(flag *pflag.Flag) {
		flag.Usage = "like --" + strings.TrimPrefix(flag.Name, "output-") + ", for an --output on another cluster"
		flags.AddFlag(flag)
	})
	lo.Must0(cmd.MarkFlagRequired("input"))
	lo.Must0(cmd.MarkFlagDirname("state"))
}

func (f *aggregateFlags) check(cmd *cobra.Command) error {
	if err := cmp.Or(f.checkEndpoints(), f.checkTuning(), f.format.check(f.inputs)); err != nil {
		return err
	}
	if err := cmp.Or(checkFieldList("by", f.by), f.results.check(cmd, f.by), f.parseConditions(), f.checkPrimaryKey()); err != nil {
		return err
	}
	if err := checkRecordFields(f.fields()); err != nil {
		return err
	}
	if lo.Some(f.by, f.resultNames()) {
		return cli.UsageError("a key cannot be named like a result (%s); write it with a capital, which still matches the field", report.Quoted(f.resultNames()))
	}
	return cmp.Or(f.checkTimeIsUsed(), f.time.check())
}

func (f *aggregateFlags) checkEndpoints() error {
	fromKafka := slices.ContainsFunc(f.inputs, isKafka)
	switch {
	case slices.Contains(f.inputs, standardInput) && (f.keepsState() || f.follow):
		return cli.UsageError("standard input is only for one-off runs, because a pipe cannot be read again after a crash; save it to a file first")
	case f.role.Supervised && (slices.ContainsFunc(f.inputs, isRelative) || isRelative(f.output)):
		return cli.UsageError("--input and --output need absolute paths here, because a worker runs in a folder of its own")
	case f.start != startAtEarliest && !fromKafka:
		return cli.UsageError("--start needs a Kafka input; to leave out a file's earlier records, use a condition such as --where 'time>=2026-03-02'")
	case f.group != "" && (!f.keepsState() || !fromKafka):
		return cli.UsageError("--group needs a Kafka input and --state; no other run mirrors offsets")
	case f.kafka.Given() && !fromKafka && (!isKafka(f.output) || f.outputKafka.Given()), f.outputKafka.Given() && !isKafka(f.output):
		return cli.UsageError("the --kafka and --output-kafka flags need a Kafka input or output to apply to")
	case f.http == "" && (f.tokenFile != "" || len(f.hosts) > 0):
		return cli.UsageError("--http-token-file and --http-host need --http")
	case f.follow && !f.keepsState():
		return cli.UsageError("--follow needs --state, or the counts would end with the process")
	case f.output != "" && !f.keepsState():
		return cli.UsageError("--output needs --state, which remembers what has been sent")
	}
	return nil
}

func (f *aggregateFlags) checkPrimaryKey() error {
	switch {
	case f.format.name == debeziumFormat && !f.readsTable():
		return cli.UsageError("--format debezium needs the table's --primary-key, as in --primary-key id")
	case f.readsTable() && len(lo.UniqBy(f.inputs, f.streamOf)) > 1:
		return cli.UsageError("a table's changes must be in one order, so with --primary-key the inputs must be all topics, or all files of one format")
	case f.readsTable() && f.time.lateness.set:
		return cli.UsageError("a table's row may change however old it is, so --primary-key does not go with --lateness or --keep")
	case f.readsTable() && f.allowGaps:
		return cli.UsageError("results that had missed some of a table's changes could not follow the rest, so --primary-key does not go with --allow-gaps")
	case slices.ContainsFunc(f.primaryKey, func(field string) bool { return inElement(f.explode, field) }):
		return cli.UsageError("--primary-key is that of a record, and cannot be in the list that --explode names")
	}
	return checkFieldList("primary-key", f.primaryKey)
}

// readsTable reports whether the input is the changes of a table.
func (f *aggregateFlags) readsTable() bool { return len(f.primaryKey) > 0 }

func (f *aggregateFlags) checkTuning() error {
	switch {
	case f.parallelism < 0 || f.parallelism > 256:
		return cli.UsageError("--parallelism must be from 1 to 256")
	case f.batchRows < 0 || f.batchRows > 1<<30:
		return cli.UsageError("--batch-rows must be from 1 to %d", 1<<30)
	}
	return nil
}

func (f *aggregateFlags) parseConditions() error {
	for _, text := range f.where {
		c, err := where.Parse(text, f.time.parse)
		if err != nil {
			return cli.UsageError("--where %q: %w", text, err)
		}
		c.MayBeBase64 = f.format.name == debeziumFormat
		f.conditions = append(f.conditions, c)
	}
	f.conditions = where.Arrange(f.conditions)
	return nil
}

// readsTimes reports whether any field is read as a time.
func (f *aggregateFlags) readsTimes() bool {
	picks := slices.ContainsFunc(f.results.all(), func(r result) bool { return r.takesTimes() && f.isTime(r.field) })
	compares := slices.ContainsFunc(f.conditions, func(c where.Condition) bool { return c.Kind == where.Time })
	return f.time.window.set || picks || compares
}

// checkTimeIsUsed refuses flags of time that would do nothing.
func (f *aggregateFlags) checkTimeIsUsed() error {
	readsTimes := f.readsTimes()
	switch {
	case f.time.window.set && f.time.field == "", f.time.field != "" && !readsTimes:
		return cli.UsageError("--time and --window go together, as in --time timestamp --window 1h")
	case f.time.unit != 0 && !readsTimes:
		return cli.UsageError("--time-unit needs --time and --window, or a time in --where")
	case f.time.zone != nil && !readsTimes && f.start == startAtEarliest:
		return cli.UsageError("--zone needs --time and --window, or a time in --where")
	}
	return nil
}

func (f *aggregateFlags) keepsState() bool { return f.state != "" || f.role.Cluster != nil }

// fields returns the fields that the flags name, outside the elements of a list.
func (f *aggregateFlags) fields() []string {
	named := slices.Concat(
		f.by,
		f.primaryKey,
		lo.Map(f.results.all(), func(r result, _ int) string { return r.field }),
		lo.Map(f.conditions, func(c where.Condition, _ int) string { return c.Field }),
		[]string{f.time.field},
	)
	named = slices.DeleteFunc(named, func(field string) bool { return inElement(f.explode, field) })
	return lo.Uniq(lo.Compact(append(named, f.explode)))
}

func (f *aggregateFlags) config(logger *slog.Logger) (trident.Config, error) {
	token, err := f.token()
	return trident.Config{
		Dir: f.state, Temporary: !f.keepsState(), Cluster: f.role.Cluster,
		Parallelism: f.parallelism, BatchRows: f.batchRows, Memory: int64(f.memory),
		HTTP: f.http, Background: f.http != "", Token: token, Hosts: f.hosts,
		SkipTrial: f.skipTrial, Logger: logger,
	}, err
}

const tokenVariable = "GALE_HTTP_TOKEN"

func (f *aggregateFlags) token() (string, error) {
	if f.http == "" {
		return "", nil
	}
	if _, _, err := net.SplitHostPort(f.http); err != nil {
		return "", cli.UsageError("--http must be host:port, such as localhost:8080")
	}
	token, err := cli.ReadSecret("http-token-file", f.tokenFile, tokenVariable)
	if err == nil && token == "" && !cli.IsLoopback(f.http) && !strings.HasPrefix(f.http, ":") {
		err = cli.UsageError("--http %s can be reached from other machines, so it needs a token, in $%s or in an --http-token-file", f.http, tokenVariable)
	}
	return token, err
}
