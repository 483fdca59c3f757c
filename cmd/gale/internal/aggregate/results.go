package aggregate

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/cmd/gale/internal/cli"
	"github.com/galestream/gale/cmd/gale/internal/report"
	"github.com/galestream/gale/ops"
)

const (
	countName = "count"
	maxTop    = 100_000
)

// resultFlags say what is computed for each key, and which keys are shown.
type resultFlags struct {
	sum, min, max, mean, distinct []string
	scale                         int
	hasScale                      bool
	top                           int
	order                         string
	per                           []string
}

// A result is an aggregate of one field.
type result struct {
	name, flag, field string
	of                func(column string) ops.Aggregator
}

func (f *resultFlags) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.sum, "sum", nil, "numeric `fields` to add up exactly; the result is named sum or, for several, sum_FIELD")
	flags.StringSliceVar(&f.min, "min", nil, "numeric `fields`, or the --time, to find the smallest value of")
	flags.StringSliceVar(&f.max, "max", nil, "numeric `fields`, or the --time, to find the largest value of")
	flags.StringSliceVar(&f.mean, "mean", nil, "numeric `fields` to average")
	flags.StringSliceVar(&f.distinct, "distinct", nil, "`fields` to count the distinct values of, exactly; they are compared as text")
	flags.IntVar(&f.scale, "scale", 0, "make a dead letter of an aggregated number that has more decimal places, unless it has a float's 15 to 17 digits (default: keep 18, and round the rest)")
	flags.IntVar(&f.top, "top", 0, "only the `n` keys with the largest --order, in each window; ties go by key")
	flags.StringVar(&f.order, "order", countName, "the `result` that --top goes by, such as sum or max_bytes")
	flags.StringSliceVar(&f.per, "per", nil, "some of the --by `fields`, within each value of which --top ranks")
}

func (f *resultFlags) check(cmd *cobra.Command, by []string) error {
	f.hasScale = cmd.Flags().Changed("scale")
	for flag, fields := range map[string][]string{"sum": f.sum, "min": f.min, "max": f.max, "mean": f.mean, "distinct": f.distinct, "per": f.per} {
		if err := checkFieldList(flag, fields); err != nil {
			return err
		}
	}
	switch {
	case f.scale < 0 || f.scale > batch.MaxScale:
		return cli.UsageError("--scale must be from 0 to %d", batch.MaxScale)
	case cmd.Flags().Changed("top") && (f.top < 1 || f.top > maxTop):
		return cli.UsageError("--top must be from 1 to %d", maxTop)
	case cmd.Flags().Changed("order") && f.top == 0:
		return cli.UsageError("--order needs --top, as in --top 10 --order %s", f.order)
	case len(f.per) > 0 && (f.top == 0 || !lo.Every(by, f.per)):
		return cli.UsageError("--per needs --top, and takes some of the --by fields, as in --by region,shop --top 3 --per region")
	case !slices.Contains(f.names(), f.order):
		return cli.UsageError("--order takes the name of a result (%s), not %q", report.Quoted(f.names()), f.order)
	}
	return nil
}

// checkFieldList also trims the names.
func checkFieldList(flag string, fields []string) error {
	for i := range fields {
		fields[i] = strings.TrimSpace(fields[i])
	}
	if slices.Contains(fields, "") {
		return cli.UsageError("--%s has an empty field name", flag)
	}
	if repeated := lo.FindDuplicates(fields); len(repeated) > 0 {
		return cli.UsageError("--%s names %q twice", flag, repeated[0])
	}
	return nil
}

// all returns the results that follow the count, in the order of a table's columns.
func (f *resultFlags) all() []result {
	sum, mean := ops.WideSum, ops.WideMean
	if f.hasScale {
		sum, mean = ops.Sum, ops.Mean
	}
	return slices.Concat(
		resultsOf("sum", f.sum, sum), resultsOf("min", f.min, ops.Min), resultsOf("max", f.max, ops.Max), resultsOf("mean", f.mean, mean),
		resultsOf("distinct", f.distinct, ops.CountDistinct))
}

func resultsOf(flag string, fields []string, of func(string) ops.Aggregator) []result {
	return lo.Map(fields, func(field string, _ int) result {
		r := result{name: flag, flag: flag, field: field, of: of}
		if len(fields) > 1 {
			r.name += "_" + field
		}
		return r
	})
}

// takesTimes reports whether the result can be made of times as well as of numbers.
func (r result) takesTimes() bool { return r.flag == "min" || r.flag == "max" }

func (f *resultFlags) names() []string {
	return append([]string{countName}, lo.Map(f.all(), func(r result, _ int) string { return r.name })...)
}

// number declares a field whose values are aggregated.
func (f *resultFlags) number(field string) format.Field {
	if f.hasScale {
		return format.Field{Path: field, Type: batch.DecimalType(f.scale), RoundFloats: true}
	}
	return anyNumber(field)
}

func anyNumber(field string) format.Field {
	return format.Field{Path: field, Type: batch.DecimalType(batch.MaxScale), Round: true}
}
