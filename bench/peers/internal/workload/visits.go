package workload

import "github.com/galestream/gale/bench/internal/digest"

// Visits is JSON of about 100 bytes, to be counted and summed by user.
// Its first Keys records have each user once, and the rest draw users at random.
type Visits struct {
	Keys   int64 // at most 10 million
	Skewed bool
	// Lanes, if set, adds the field "lane", which is i % Lanes.
	Lanes int64
	// Starts, if set, is the number of places from which the input is read at once, Stagger records apart.
	// The records that have each user once are then shared out among those places.
	Starts, Stagger int64
}

// loads reports whether record i is among those that have each user once, and if so which of them it is.
func (v Visits) loads(i int64) (int64, bool) {
	if v.Starts == 0 {
		return i, i < v.Keys
	}
	if i >= v.Starts*v.Stagger {
		return 0, false
	}
	share := (v.Keys + v.Starts - 1) / v.Starts
	n := i/v.Stagger*share + i%v.Stagger
	return n, i%v.Stagger < share && n < v.Keys
}

func (v Visits) visit(i int64) (user, bytes int64, r random) {
	const prime = 2_654_435_761 // above any Keys, so its multiples reach every user
	r = randomFor(i)
	n, loads := v.loads(i)
	switch {
	case loads:
		user = n * prime % v.Keys
	case v.Skewed:
		user = r.zipf(v.Keys) * prime % v.Keys
	default:
		user = r.below(v.Keys)
	}
	bytes = r.below(100_000)
	return user, bytes, r
}

func appendUser(dst []byte, user int64) []byte {
	dst = number(dst, "user", 10_000_000+user)
	dst[len(dst)-8] = '-' // in place of the digit that kept the leading zeros
	return dst
}

// Append implements Generator.
func (v Visits) Append(dst []byte, i int64) []byte {
	user, bytes, r := v.visit(i)
	dst = appendUser(text(number(dst, `{"time":`, Time(i)), `,"user":"`), user)
	dst = number(text(dst, `","method":"`, r.pick("GET", "PUT", "POST")), `","path":"/i/`, r.below(10_000))
	dst = number(dst, `","status":`, 200+r.below(5))
	if v.Lanes > 0 {
		dst = number(dst, `,"lane":`, i%v.Lanes)
	}
	return append(number(dst, `,"bytes":`, bytes), '}')
}

// Want gives rows of a user, a count and a sum.
func (v Visits) Want(read Prefix) (digest.Digest, int64) {
	totals := make([]struct{ count, sum int64 }, v.Keys)
	for i := range read.all() {
		user, bytes, _ := v.visit(i)
		totals[user].count++
		totals[user].sum += bytes
	}
	want, name := digest.Digest{}, []byte(nil)
	for user, total := range totals {
		if total.count > 0 {
			name = appendUser(name[:0], int64(user))
			want.Add(0, string(name), total.count, total.sum)
		}
	}
	return want, 0
}
