package events

import (
	"math"
	"strconv"
	"strings"

	"github.com/galestream/gale/bench/internal/digest"
)

// random is SplitMix64, which costs nothing to seed for each event.
type random uint64

func newRandom(seed uint64, event int64) random {
	return random(digest.Mix(digest.Mix(seed) + uint64(event)))
}

func (r *random) next() uint64 {
	*r += 0x9e3779b97f4a7c15
	return digest.Mix(uint64(*r))
}

func (r *random) below(n int64) int64 { return int64(r.next() % uint64(n)) }

func (r *random) oneIn(n int64) bool { return r.below(n) == 0 }

func pick[T any](r *random, from []T) T { return from[r.below(int64(len(from)))] }

// recent returns one of the last n ids up to the newest, or one of those that come next.
func (r *random) recent(newest, n int64) int64 {
	oldest := max(newest+1-n, 0)
	return oldest + r.below(newest+1+idLead-oldest)
}

// price is in cents, from one dollar to a million, and as likely to be in one decade as in another.
func (r *random) price() int64 {
	fraction := float64(r.next()>>11) / (1 << 53)
	return int64(math.Round(100 * math.Pow(1e6, fraction)))
}

func (r *random) fourDigits() string { return strconv.FormatInt(10_000+r.below(10_000), 10)[1:] }

// text returns fewer than limit characters, of which one in 13 is the separator.
func (r *random) text(limit int64, separator byte) string {
	text := make([]byte, 3+r.below(limit-3))
	for i := range text {
		text[i] = 'a' + byte(r.below(26))
		if r.oneIn(13) {
			text[i] = separator
		}
	}
	return strings.TrimSpace(string(text))
}

// padding returns so many letters, give or take a fifth.
func (r *random) padding(mean int) string {
	spread := int64(math.Round(float64(mean) / 5))
	length := int64(mean) - spread + r.below(2*spread)
	from := r.below(int64(len(letters)) - length)
	return letters[from : from+length]
}

// letters is what padding is cut from.
var letters = func() string {
	r := newRandom(0, -2)
	text := make([]byte, 1<<20)
	for i := range text {
		text[i] = 'a' + byte(r.below(26))
	}
	return string(text)
}()
