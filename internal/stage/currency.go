package stage

import "github.com/galestream/gale/batch"

// noteCurrencies passes on what a decoder has seen, for the coordinator to compare.
func (w *work) noteCurrencies(stream string, seen []batch.Currency) {
	if len(seen) == 0 {
		return
	}
	if w.decoded.Currencies == nil {
		w.decoded.Currencies = map[string][]batch.Currency{}
	}
	w.decoded.Currencies[stream] = append(w.decoded.Currencies[stream], seen...)
}
