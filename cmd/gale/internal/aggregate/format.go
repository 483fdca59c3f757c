package aggregate

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/batch/format/avro"
	"github.com/galestream/gale/batch/format/debezium"
	"github.com/galestream/gale/batch/format/protobuf"
	"github.com/galestream/gale/cmd/gale/internal/cli"
)

// formatFlags say how records are spelt.
type formatFlags struct {
	name, separator, dateOrder, decimalMark string
	currency                                string
	columns                                 []string
	strict, skipTruncates                   bool
	registry                                registryFlags
}

const (
	accessLog      = "access-log"
	debeziumFormat = "debezium"
	formatList     = "json, csv, tsv, access-log, parquet, avro, protobuf or debezium"
)

var (
	formatNames  = []string{"json", "csv", "tsv", accessLog, "parquet", "avro", "protobuf", debeziumFormat}
	dateOrders   = map[string]format.DateOrder{"": 0, "dmy": format.DayFirst, "mdy": format.MonthFirst}
	decimalMarks = map[string]format.DecimalMark{
		"": 0, "point": format.DecimalPoint, ".": format.DecimalPoint, "comma": format.DecimalComma, ",": format.DecimalComma,
	}
)

func (f *formatFlags) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.name, "format", "", formatList+" (default: from each file's name, else json)")
	flags.StringSliceVar(&f.columns, "columns", nil, "the names of the cells, in order, for CSV with no header, such as a topic's")
	flags.StringVar(&f.separator, "separator", "", "the character between CSV cells, or tab (default: from the header)")
	flags.StringVar(&f.decimalMark, "decimal-mark", "", "point or comma: what starts a fraction in CSV, where the file does not show it")
	flags.StringVar(&f.currency, "currency", "", "the sign or code of the amounts in CSV, such as EUR; others are dead letters. Or any (default: the first in the input)")
	flags.BoolVar(&f.strict, "strict", false, "read CSV as in RFC 4180: the first line is the header, and no row is taken for a title or for totals")
	flags.StringVar(&f.dateOrder, "date-order", "", "dmy or mdy: how to read a date such as 03/04/2026, where the file does not show it")
	flags.BoolVar(&f.skipTruncates, "skip-truncates", false, "keep a table's rows when Debezium says that it was truncated, which otherwise stops the job")
	f.registry.declare(cmd)
	for name, values := range map[string][]string{
		"format": formatNames, "decimal-mark": {"point", "comma"}, "date-order": {"dmy", "mdy"},
	} {
		lo.Must0(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
	}
}

func (f *formatFlags) check(inputs []string) error {
	f.name = strings.ToLower(f.name)
	names := lo.Map(inputs, func(input string, _ int) string { return f.nameFor(input) })
	f.dateOrder = strings.ToLower(f.dateOrder)
	f.decimalMark = strings.ToLower(f.decimalMark)
	if f.separator == "tab" || f.separator == `\t` {
		f.separator = "\t"
	}
	switch {
	case !lo.Every(formatNames, names):
		return cli.UsageError("cannot read the format %q; --format takes %s", f.name, formatList)
	case !lo.HasKey(dateOrders, f.dateOrder):
		return cli.UsageError("--date-order takes dmy (the day first) or mdy (the month first), not %q", f.dateOrder)
	case !lo.HasKey(decimalMarks, f.decimalMark):
		return cli.UsageError("--decimal-mark takes point or comma, not %q", f.decimalMark)
	case !slices.ContainsFunc(names, hasCells) && (f.separator != "" || f.decimalMark != "" || f.columns != nil || f.currency != "" || f.strict):
		return cli.UsageError("--columns, --separator, --decimal-mark, --currency and --strict are for CSV; add --format csv")
	case hasCells(f.name) && slices.ContainsFunc(inputs, isURL) && f.columns == nil:
		return cli.UsageError("a topic has no header, so --format %s needs --columns, as in --columns time,shop,amount", f.name)
	case f.skipTruncates && f.name != debeziumFormat:
		return cli.UsageError("--skip-truncates is for --format debezium")
	case f.name == "parquet" && slices.ContainsFunc(inputs, isURL):
		return cli.UsageError("--format parquet is for files")
	case f.needsRegistry() && (f.registry.url == "" || !lo.EveryBy(inputs, isURL)):
		return cli.UsageError("--format %s is for topics, and needs the URL of their schema registry in --registry", f.name)
	case !f.needsRegistry() && f.registry.given():
		return cli.UsageError("the --registry flags need --format avro, protobuf or debezium; JSON is read without its schema")
	case utf8.RuneCountInString(f.separator) > 1:
		return cli.UsageError("--separator takes one character, or tab, not %q", f.separator)
	}
	if _, err := f.format("csv", nil).Schema(); err != nil {
		return cli.UsageError("%w", err)
	}
	if f.needsRegistry() {
		return f.registry.connect()
	}
	return nil
}

// needsRegistry holds for Debezium's events if one is given, and they are then in Avro.
func (f *formatFlags) needsRegistry() bool {
	return f.name == "avro" || f.name == "protobuf" || f.name == debeziumFormat && f.registry.given()
}

func hasCells(formatName string) bool { return formatName == "csv" || formatName == "tsv" }

// nameFor returns the name of an input's format.
func (f *formatFlags) nameFor(input string) string {
	if isURL(input) {
		return cmp.Or(f.name, "json")
	}
	return cmp.Or(f.name, formatOfName(input))
}

// formatOfName looks past what compression and rotation add, as in sales.csv.1.gz or sales.csv*.
func formatOfName(path string) string {
	parts := strings.Split(strings.ToLower(filepath.Base(path)), ".")
	for i := len(parts) - 1; i > 0; i-- {
		switch extension := strings.TrimRight(parts[i], "*?-_0123456789"); extension {
		case "csv", "tsv", "parquet":
			return extension
		case "tab":
			return "tsv"
		case "", "gz", "zst", "bz", "xz", "lz": // with the digits of bz2 and lz4 gone
		default:
			return "json"
		}
	}
	return "json"
}

func (f *formatFlags) format(name string, fields []format.Field) batch.Format {
	fields = lo.Map(fields, func(field format.Field, _ int) format.Field {
		field.DateOrder = dateOrders[f.dateOrder]
		field.DecimalMark = decimalMarks[f.decimalMark]
		return fromRecord(field)
	})
	options := []format.Option{format.Columns(f.columns...)}
	if f.separator != "" {
		options = append(options, format.Separator([]rune(f.separator)[0]))
	}
	if f.currency != "" {
		options = append(options, format.Currency(f.currency))
	}
	if f.strict {
		options = append(options, format.Strict())
	}
	switch name {
	case "csv":
		return format.CSVFields(fields, options...)
	case "tsv":
		return format.TSVFields(fields, options...)
	case accessLog:
		return format.AccessLogFields(fields...)
	case "parquet":
		return format.ParquetFields(fields...)
	case "avro":
		return avro.Fields(f.registry.client, fields...)
	case "protobuf":
		return protobuf.Fields(f.registry.client, fields...)
	case debeziumFormat:
		return f.events(fields)
	default:
		return format.JSONFields(fields...)
	}
}

func (f *formatFlags) events(fields []format.Field) batch.Format {
	var options []debezium.Option
	if f.skipTruncates {
		options = append(options, debezium.SkipTruncates())
	}
	if f.needsRegistry() {
		return debezium.Events(avro.Fields(f.registry.client, fields...), options...)
	}
	return debezium.Events(format.JSONFields(fields...), options...)
}
