package tty

import (
	"bufio"
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
)

func TestHugeTableIsNotHeldWhole(t *testing.T) {
	if testing.Short() {
		t.Skip("8 MiB of rows")
	}
	var shown strings.Builder
	table := &alignedTable{out: bufio.NewWriter(&shown)}
	row := fmt.Appendf(nil, `{"k":%q,"n":1}`+"\n", strings.Repeat("x", 1<<16))
	rows := maxHeld/len(row) + 10
	for range rows {
		lo.Must(table.Write(row))
	}
	if len(table.held) >= 10*len(row) {
		t.Errorf("it holds %d bytes", len(table.held))
	}
	lo.Must0(table.Flush())
	text := shown.String()
	if lines := strings.Count(text, "\n"); lines != 1+rows || !strings.HasPrefix(text, "k  n\nx") {
		t.Errorf("%d lines that begin with %.6q, want a heading and %d rows", lines, text, rows)
	}
}
