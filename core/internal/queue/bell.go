package queue

// A Bell wakes one goroutine. A ring is remembered until it is heard, so whoever
// hears one must check again for what it was waiting for.
type Bell chan struct{}

// NewBell returns a bell that has not rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
