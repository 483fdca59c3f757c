package queue

import "slices"

// Waiters are the senders that wait for their tickets to be admitted. Its owner locks it.
type Waiters []waiter

type waiter struct {
	ticket Ticket
	bell   Bell
}

// Add has b rung when t is admitted. Adding a pair again changes nothing.
func (ws *Waiters) Add(t Ticket, b Bell) {
	if w := (waiter{t, b}); !slices.Contains(*ws, w) {
		*ws = append(*ws, w)
	}
}

// Admit wakes and removes those whose tickets are no higher than last.
func (ws *Waiters) Admit(last Ticket) {
	*ws = slices.DeleteFunc(*ws, func(w waiter) bool {
		if w.ticket <= last {
			w.bell.Ring()
		}
		return w.ticket <= last
	})
}
