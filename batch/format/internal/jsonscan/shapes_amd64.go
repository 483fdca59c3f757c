//go:build !purego

package jsonscan

import (
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/galestream/gale/batch"
)

var canMatch = cpu.X86.HasAVX2 && cpu.X86.HasBMI1

// The assembler is told only of this package's own constants and types.
//
//nolint:unused // shapes_amd64.s uses them
const (
	maxRecordSize = batch.MaxRecordSize
	itemSize      = unsafe.Sizeof(batch.Record{})
	itemStart     = unsafe.Offsetof(batch.Record{}.Value) + unsafe.Offsetof(batch.Span{}.Start)
	itemLen       = unsafe.Offsetof(batch.Record{}.Value) + unsafe.Offsetof(batch.Span{}.Len)
)

// matchRun does the work of shapes.match; BenchmarkJSON measures it.
//
// Invariant: it reads only within data, whatever the items say, as it stops at one that
// is not followed by matchPadding bytes. For item i it writes only found[p.found+i], for pieces p.
//
//go:noescape
func matchRun(root *piece, data []byte, items []batch.Record, found *Value) int
