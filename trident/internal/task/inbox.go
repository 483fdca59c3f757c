package task

// Keep puts a part into the inbox, for Process. Its error ends the attempt, if the inboxes are full.
func (w *Work) Keep(p Part) error {
	w.Parts = append(w.Parts, p)
	// A DRPC call cannot be read again smaller.
	if w.Task.ServesCalls() || p.Local != nil {
		return nil
	}
	if w.Task.SpillsTo != nil && p.Hashes != nil {
		return w.keepOrSpill(p.Size())
	}
	return w.Reserve(p.Size())
}

// Reserve is Account for what a smaller batch would lessen. Its error ends the attempt, if there is no room.
func (w *Work) Reserve(bytes int) error {
	if bytes == 0 || w.Account(bytes) || w.Oversize {
		return nil
	}
	return errOverflow
}
