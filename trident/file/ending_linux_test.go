package file_test

import (
	"os"
	"strings"
	"testing"

	"github.com/samber/lo"
)

func TestAnUnfinishedRecordWaitsWhileItsWriterHasTheFileOpen(t *testing.T) {
	for name, test := range map[string]struct{ start, rest, row string }{
		"a number":      {"a,12", "50", "3:a=1250"},
		"too few cells": {"a", ",1250\n", "3:a=1250"},
		"a quoted cell": {"\"a\nc,7\n", "\",1250\n", "3:a\nc,7\n=1250"},
	} {
		for coding, code := range codings {
			csvScenario(t, name+", "+coding, "in", false, func(j *csvJob) {
				writer := lo.Must(os.Create(j.path("in")))
				lo.Must(writer.WriteString(code("\uFEFFk,v\nb,1\n" + test.start)))
				j.expectRows(false, "2:b=1")
				if !strings.Contains(j.log.String(), "left for the next run") {
					j.t.Errorf("the log has %q", &j.log)
				}
				lo.Must(writer.WriteString(code(test.rest)))
				j.must(writer.Close())
				j.expectRows(false, "2:b=1", test.row)
			})
		}
	}
}
