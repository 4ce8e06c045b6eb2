// Package memo shares the results of recent work among goroutines that pass over the same keys at about the same time.
// It forgets the oldest first: a cache that favours what was used often would keep what they have all passed.
package memo

import "sync"

// overhead is what a result weighs beyond its own bytes.
const overhead = 192

// A Memo is safe for concurrent use.
type Memo[K comparable, V any] struct {
	mu      sync.Mutex
	room    int
	results map[K]*result[V]
	order   []weighed[K]
}

type result[V any] struct {
	get func() (V, error)
}

type weighed[K comparable] struct {
	key   K
	bytes int
}

// New returns a Memo that holds about this many bytes.
func New[K comparable, V any](bytes int) *Memo[K, V] {
	return &Memo[K, V]{room: bytes, results: map[K]*result[V]{}}
}

// Get returns the value for key, which the first to ask makes while the others wait. An error is not remembered.
func (m *Memo[K, V]) Get(key K, build func() (value V, bytes int, err error)) (V, error) {
	m.mu.Lock()
	r := m.results[key]
	if r == nil {
		r = &result[V]{sync.OnceValues(func() (V, error) {
			value, bytes, err := build()
			m.weigh(key, bytes+overhead, err)
			return value, err
		})}
		m.results[key] = r
	}
	m.mu.Unlock()
	return r.get()
}

func (m *Memo[K, V]) weigh(key K, bytes int, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		delete(m.results, key)
		return
	}
	for m.room -= bytes; m.room < 0 && len(m.order) > 0; m.order = m.order[1:] {
		m.room += m.order[0].bytes
		delete(m.results, m.order[0].key)
	}
	m.order = append(m.order, weighed[K]{key, bytes})
}
