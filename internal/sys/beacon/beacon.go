// Package beacon wakes any number of goroutines that wait for a change.
package beacon

import "sync"

// Beacon is ready as its zero value.
type Beacon struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Flash closes. Take it before looking at the state.
func (b *Beacon) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Flash wakes all who wait.
func (b *Beacon) Flash() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}
