package patterns

import (
	"container/list"
	"iter"
	"time"
)

// An ExpiringMap is a map whose entries expire a fixed time after they were
// last put: Storm's TimeCacheMap. It belongs to one task, and has no lock and no
// goroutine, so its callback may use that task's collector.
//
// An expired entry is invisible at once. It is removed, and given to the
// callback, by the next Put or Expire; call Expire on a tick if that must be
// prompt. Each operation takes constant time for each entry that it touches.
type ExpiringMap[K comparable, V any] struct {
	ttl      time.Duration
	onExpire func(K, V)
	entries  map[K]*list.Element
	order    list.List // of *entry, by deadline
}

type entry[K comparable, V any] struct {
	key      K
	value    V
	deadline time.Time
}

func (e *entry[K, V]) expired(now time.Time) bool { return !now.Before(e.deadline) }

// NewExpiringMap returns an empty map. onExpire may be nil, and may use the
// map. It panics if ttl is not positive.
func NewExpiringMap[K comparable, V any](ttl time.Duration, onExpire func(key K, value V)) *ExpiringMap[K, V] {
	if ttl <= 0 {
		panic("patterns: an ExpiringMap needs a positive time to live")
	}
	return &ExpiringMap[K, V]{ttl: ttl, onExpire: onExpire, entries: make(map[K]*list.Element)}
}

// Put sets a key's value and starts its time again.
func (m *ExpiringMap[K, V]) Put(key K, value V) {
	m.Expire()
	m.Delete(key)
	m.entries[key] = m.order.PushBack(&entry[K, V]{key, value, time.Now().Add(m.ttl)})
}

// Get returns a key's value. It does not extend the entry's life.
func (m *ExpiringMap[K, V]) Get(key K) (value V, ok bool) {
	if element := m.entries[key]; element != nil {
		if e := element.Value.(*entry[K, V]); !e.expired(time.Now()) {
			return e.value, true
		}
	}
	return value, false
}

// Delete removes a key, expired or not, without calling the callback.
func (m *ExpiringMap[K, V]) Delete(key K) {
	if element := m.entries[key]; element != nil {
		m.order.Remove(element)
		delete(m.entries, key)
	}
}

// Expire removes the entries whose time is up, and gives them to the callback,
// oldest first.
func (m *ExpiringMap[K, V]) Expire() {
	now := time.Now()
	for first := m.order.Front(); first != nil; first = m.order.Front() {
		e := first.Value.(*entry[K, V])
		if !e.expired(now) {
			return
		}
		m.order.Remove(first)
		delete(m.entries, e.key)
		if m.onExpire != nil {
			m.onExpire(e.key, e.value)
		}
	}
}

// NextExpiry returns when Expire will next have work, unless the map is empty.
func (m *ExpiringMap[K, V]) NextExpiry() (at time.Time, ok bool) {
	if first := m.order.Front(); first != nil {
		return first.Value.(*entry[K, V]).deadline, true
	}
	return at, false
}

// Len returns the number of entries, counting expired ones not yet removed.
func (m *ExpiringMap[K, V]) Len() int { return m.order.Len() }

// All yields the entries that have not expired, in no set order. The map may be
// changed meanwhile, as a Go map may.
func (m *ExpiringMap[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		now := time.Now()
		for key, element := range m.entries {
			if e := element.Value.(*entry[K, V]); !e.expired(now) && !yield(key, e.value) {
				return
			}
		}
	}
}
