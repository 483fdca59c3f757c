package events

import (
	"fmt"
	"math/bits"
)

// A channel is where a bid comes from. All its bids have one URL.
type channel struct{ name, url string }

var hotChannels, otherChannels = makeChannels()

func makeChannels() (hot, others []channel) {
	r := newRandom(0, -1)
	url := func() string {
		return fmt.Sprintf("https://www.nexmark.com/%s/%s/%s/item.htm?query=1", r.text(5, '_'), r.text(5, '_'), r.text(5, '_'))
	}
	for _, name := range []string{"Apple", "Baidu", "Facebook", "Google"} {
		hot = append(hot, channel{name, url()})
	}
	for number := range uint32(10_000) {
		c := channel{fmt.Sprint("channel-", number), url()}
		if !r.oneIn(10) {
			id := int64(int32(bits.Reverse32(number)))
			c.url += fmt.Sprint("&channel_id=", max(id, -id))
		}
		others = append(others, c)
	}
	return hot, others
}
