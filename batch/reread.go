package batch

import "io"

// Rereader is a Layout that, for a rare record, has to see more of the file than its sample.
type Rereader interface {
	// SetText is called before the layout is used. Text is the file's, from the same start
	// as the sample. Decoders may read it at any time, and fastest in ascending order.
	// If finished, the end of the text is the end of the file for good.
	SetText(text io.ReaderAt, finished bool)
}
