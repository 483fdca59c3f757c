package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/coretest"
)

func TestWordsRiseAndFall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		b := core.NewBuilder("rollingtop")
		words := coretest.Feed(b, "words", "word")
		rankWords(b, &out)
		run := coretest.Start(t, b, core.Config{Serialize: true})

		for _, text := range []string{"a a a b b c d", "d d d e"} {
			for word := range strings.FieldsSeq(text) {
				words.Emit(word)
			}
			run.Advance(5 * time.Second)
		}
		run.Advance(time.Minute)
		run.Stop()

		const want = "[{a 3} {b 2} {c 1}]\n[{d 4} {a 3} {b 2}]\n[{d 3} {e 1}]\n[]\n"
		if out.String() != want {
			t.Errorf("got\n%swant\n%s", &out, want)
		}
	})
}

func TestSpoutPacesItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := core.NewBuilder("spout")
		b.Spout("words", newWordSpout).Output("word")
		words := coretest.Capture(b, "words")
		coretest.Start(t, b, core.Config{}).Advance(time.Second)
		if n := len(words.Values()); n < 50 || n > 101 {
			t.Errorf("got %d words in a second, want nearly 100", n)
		}
	})
}
