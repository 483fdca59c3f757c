package requests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheckNoticesWrongOutput(t *testing.T) {
	const a, b = `{"user":"a","count":1,"sum":2}`, `{"user":"b","count":3,"sum":4}`
	for output, right := range map[string]bool{a + b: true, a: false, a + b + b: false, a + strings.Replace(b, "4", "5", 1): false} {
		path := filepath.Join(t.TempDir(), "output")
		if err := os.WriteFile(path, []byte(output), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := Check(path, map[string]Total{"a": {1, 2}, "b": {3, 4}}); (err == nil) != right {
			t.Errorf("%s: %v", output, err)
		}
	}
}
