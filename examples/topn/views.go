package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

const (
	viewsPerSecond = 5000
	// One view in this many is cut short, so that there are dead letters to look at.
	brokenEvery = 200_000
	products    = 5000
)

var landmarks = []string{
	"/", "/search", "/pricing", "/docs/quickstart", "/cart", "/blog/launch-week", "/checkout",
	"/docs/api", "/changelog", "/account", "/status", "/careers",
}

// offsetOf returns how long after the stream's origin view n happens. The rate
// swells and ebbs, but a later view is never earlier.
func offsetOf(n int64) time.Duration {
	s := float64(n) / viewsPerSecond
	return time.Duration((s + 2*math.Sin(s/11) + 0.25*math.Sin(s/3.1)) * float64(time.Second))
}

// appendView appends view n as JSON. Its page and size depend on n alone.
func appendView(dst []byte, n int64, origin time.Time) []byte {
	random := rand.New(rand.NewPCG(uint64(n), uint64(n)))
	at := origin.Add(offsetOf(n)).UTC().Format(time.RFC3339Nano)
	dst = fmt.Appendf(dst, `{"time":%q,"page":%q`, at, pageOf(n, random))
	if n%brokenEvery == brokenEvery-1 {
		return dst
	}
	return fmt.Appendf(dst, `,"bytes":%d}`, 2000+random.IntN(60_000))
}

// pageOf favours a few pages, and one product that changes every 40 seconds or so.
func pageOf(n int64, random *rand.Rand) string {
	product := int64(math.Pow(products, random.Float64()))
	switch draw := random.Float64(); {
	case draw < 0.7:
		return landmarks[int(math.Pow(random.Float64(), 1.6)*float64(len(landmarks)))]
	case draw < 0.78:
		product = 1 + (1+n/(40*viewsPerSecond))*1237%products
	}
	return fmt.Sprintf("/products/%d", product)
}
