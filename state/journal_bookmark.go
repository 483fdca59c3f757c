package state

// Bookmark says how far a journal's reader has come within a batch that it has not yet acknowledged.
// The store keeps it, also in snapshots, and gives it no meaning.
type Bookmark struct {
	Txid   uint64 `json:"txid"`
	Offset int64  `json:"offset"`
}

// SetBookmark durably replaces the bookmark of a journal that has been written to.
func (s *Store) SetBookmark(journal string, b Bookmark) error {
	log := journalLog(journal)
	l, exists := s.head.Load().logs[log]
	if !exists || l.bookmark == b {
		return nil
	}
	_, err := s.editHead(false, func(h *head) {
		l := h.logs[log]
		l.bookmark = b
		h.logs[log] = l
	})
	return err
}

// Bookmark returns a journal's bookmark as of the pin, or zero.
func (p *Pin) Bookmark(journal string) Bookmark { return p.head.logs[journalLog(journal)].bookmark }
