package task

// Keep puts a part into the inbox, for Process. Its error ends the attempt, if the inboxes are full.
func (w *Work) Keep(p Part) error {
	w.Parts = append(w.Parts, p)
	// A DRPC call cannot be read again smaller.
	if w.Task.ServesCalls() || p.Local != nil || w.Account(p.Size()) || w.Oversize {
		return nil
	}
	return errOverflow
}
