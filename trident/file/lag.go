package file

// Lag returns the bytes that were known to be unread after the last Read or poll.
func (r *reader) Lag() int64 { return r.lag.Load() }

func (r *reader) measureLag() {
	var lag int64
	for _, e := range r.queue {
		lag += e.behind()
	}
	for _, e := range r.hot {
		if !e.queued && e.unread {
			lag += e.behind()
		}
	}
	r.lag.Store(lag)
}

// behind counts a coded file's bytes as they are stored, since the length of its text is not known.
func (e *entry) behind() int64 {
	switch c := e.cursor; {
	case e.gone:
		return 0
	case c == nil && !e.coded:
		return max(0, e.size-e.offset)
	case c == nil || c.block == nil:
		return e.end
	case !e.coded:
		return e.end - c.raw.at + int64(len(c.pending()))
	default:
		return max(e.end-c.raw.at, min(1, int64(len(c.pending()))))
	}
}
