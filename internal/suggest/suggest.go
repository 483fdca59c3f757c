// Package suggest words the end of an error about an unknown name.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/samber/lo"
)

// Hint returns text to append to "no such thing": the nearest valid name, if
// one is close enough to be a slip, and then all valid names.
func Hint(name string, valid []string) string {
	if len(valid) == 0 {
		return " (there are none)"
	}
	distance := func(to string) int {
		return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(to))
	}
	nearest := lo.MinBy(valid, func(a, b string) bool { return distance(a) < distance(b) })
	all := " (have " + strings.Join(valid, ", ") + ")"
	if distance(nearest) > max(2, len(name)/2) {
		return all
	}
	return fmt.Sprintf("; did you mean %q?%s", nearest, all)
}
