//go:build !amd64 || purego

package format

import "github.com/galestream/gale/batch"

// Without vector code no shape is learnt, and the scanner reads every record.
const canMatch = false

func matchRun(*piece, []byte, []batch.Record, *value) int { return 0 }
