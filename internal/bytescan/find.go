// Package bytescan finds every byte of some kind in a text, such as the line ends,
// with no call and no guessed branch for each one.
package bytescan

import "bytes"

// Window is the most text that one call of Find looks at.
const Window = 4096

// Places is the memory for what Find returns. Vector code writes a little past the last place.
type Places [Window + 4]uint16

// Find returns, in order, where the first Window bytes of text are from low to high.
// If high is below low, the range goes on from 0xFF to 0.
func (p *Places) Find(text []byte, low, high byte) []uint16 {
	text = text[:min(len(text), Window)]
	n, done := findInBlocks(p, text, low, high-low)
	return appendFound(p[:n], text, done, low, high-low)
}

// appendFound is the portable Find, from at on.
func appendFound(places []uint16, text []byte, at int, low, span byte) []uint16 {
	for ; at < len(text); at++ {
		if span == 0 {
			skip := bytes.IndexByte(text[at:], low)
			if skip < 0 {
				break
			}
			at += skip
		}
		if text[at]-low <= span {
			places = append(places, uint16(at))
		}
	}
	return places
}
