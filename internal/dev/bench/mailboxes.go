package main

import "sync"

// mailboxes matches replies to the peers' waiting calls. A call that gets no
// reply ends the benchmark, so its mailbox needs no removal.
type mailboxes[T any] struct {
	mu   sync.Mutex
	byID map[string]chan T
}

func (m *mailboxes[T]) open(id string) <-chan T {
	box := make(chan T, 1)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byID == nil {
		m.byID = map[string]chan T{}
	}
	m.byID[id] = box
	return box
}

func (m *mailboxes[T]) deliver(id string, reply T) {
	m.mu.Lock()
	box, ok := m.byID[id]
	delete(m.byID, id)
	m.mu.Unlock()
	if ok {
		box <- reply
	}
}
