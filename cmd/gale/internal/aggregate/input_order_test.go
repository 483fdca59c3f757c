package aggregate

import (
	"os"
	"strings"
	"testing"
)

func TestFilesOfChangesMustSortInTheirOrder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"part-9", "part-10", "day-09", "day-10", "log", "log.1"} {
		if err := os.WriteFile(name, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for patterns, isClear := range map[string]bool{
		"day-*": true, "day-09 day-10 day-09": true, "log": true,
		"part-*": false, "part-9 part-10": false, "log*": false, "day-10 day-09": false,
	} {
		if err := checkOrderOfChanges(strings.Fields(patterns)); (err == nil) != isClear {
			t.Errorf("%s gives %v", patterns, err)
		}
	}
}
