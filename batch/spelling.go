package batch

// Spelling is a sighting of the key that a field was read from. It is for a field whose
// short name matches in any case, such as an untagged Q, which must not add up q and Q.
type Spelling struct {
	Field, Key string
	// Advice says what to do if the stream has the field under another key too.
	Advice string
}
