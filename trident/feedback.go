package trident

import (
	"fmt"
	"slices"
)

// fileWriter is a sink that writes files, and fileReader a source that reads them.
type (
	fileWriter interface{ SamplePath() string }
	fileReader interface{ Reads(path string) bool }
)

// checkFeedback finds a sink whose files the stream that feeds it would read, and count again.
func (t *Topology) checkFeedback() (errs []error) {
	for _, to := range t.sinks() {
		writer, ok := to.bolt.sink.sink.(fileWriter)
		if !ok {
			continue
		}
		for _, from := range t.sources() {
			reader, ok := from.bolt.source.source.(fileReader)
			if ok && reader.Reads(writer.SamplePath()) && comesFrom(to, from) {
				errs = append(errs, fmt.Errorf("%s: stream %s would read the files that sink %s writes, such as %s: write to a folder outside its pattern",
					to.site, from.bolt.name, to.bolt.name, writer.SamplePath()))
			}
		}
	}
	return errs
}

func comesFrom(n, source *node) bool {
	return n == source || slices.ContainsFunc(n.inputs, func(input *node) bool { return comesFrom(input, source) })
}
