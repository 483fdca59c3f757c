package workload

import "github.com/galestream/gale/bench/internal/digest"

const vocabulary, wordsInLine = 50_000, 10

// Words is lines of ten words, drawn by Zipf's law from 50,000.
type Words struct{}

// appendWord spells n in syllables, so that frequent words are short.
func appendWord(dst []byte, n int64) []byte {
	const consonants, vowels = "bdfklmnrst", "aeiou"
	for n += 50; n > 0; n /= 50 {
		dst = append(dst, consonants[n%10], vowels[n/10%5])
	}
	return dst
}

// Append implements Generator.
func (Words) Append(dst []byte, i int64) []byte {
	r := randomFor(i)
	for range wordsInLine {
		dst = append(appendWord(dst, r.zipf(vocabulary)), ' ')
	}
	return dst[:len(dst)-1]
}

// Want gives rows of a word and its count.
func (Words) Want(read Prefix) (digest.Digest, int64) {
	counts := make([]int64, vocabulary)
	for i := range read.all() {
		r := randomFor(i)
		for range wordsInLine {
			counts[r.zipf(vocabulary)]++
		}
	}
	want := digest.Digest{}
	for word, count := range counts {
		if count > 0 {
			want.Add(0, string(appendWord(nil, int64(word))), count, 0)
		}
	}
	return want, 0
}
