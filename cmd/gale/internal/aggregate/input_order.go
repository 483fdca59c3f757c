package aggregate

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/cmd/gale/internal/cli"
)

var digits = regexp.MustCompile(`\d+`)

// checkOrderOfChanges refuses files of a table's changes that may be meant in another order than that of their names, in which they are read.
func checkOrderOfChanges(patterns []string) error {
	var names []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern) // the source reports a bad pattern
		names = append(names, matches...)
	}
	names = lo.Uniq(names)
	for i := 1; i < len(names); i++ {
		first, second := min(names[i-1], names[i]), max(names[i-1], names[i])
		if first != names[i-1] || strings.HasPrefix(second, first) || withPaddedNumbers(first) > withPaddedNumbers(second) {
			return cli.UsageError("%s would be read before %s, and the later row of a key wins; "+
				"name the files so that they sort in the order of their changes, as 01.jsonl and 02.jsonl do, and give them in that order", first, second)
		}
	}
	return nil
}

// withPaddedNumbers spells a name so that it sorts by the values of its numbers.
func withPaddedNumbers(name string) string {
	const width = 20
	return digits.ReplaceAllStringFunc(name, func(number string) string { return strings.Repeat("0", max(width-len(number), 0)) + number })
}
