package core

// A bell wakes one goroutine. A ring is remembered until it is heard, so whoever
// hears one must check again for what it was waiting for.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// fired takes a value from c, if that needs no wait, and reports whether it did.
func fired[T any](c <-chan T) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
