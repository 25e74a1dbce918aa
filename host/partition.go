package host

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/nijn/nijn/bus"
)

// partitions lets a source's workers run messages at once, yet those of one
// key in order. A worker that takes a message whose key is in use leaves it in
// that key's line and takes the next, so one slow key holds up no other.
type partitions struct {
	// taking holds a token while a worker takes a message and finds its place.
	taking chan struct{}

	mu    sync.Mutex
	lines map[string]*line // the keys in use
}

type line struct {
	key     string
	waiting []*bus.Delivery
}

func newPartitions() *partitions {
	return &partitions{taking: make(chan struct{}, 1), lines: map[string]*line{}}
}

// next returns the next message of the worker's key, or else one whose key is free.
func (p *partitions) next(w *worker) *bus.Delivery {
	for w.line != nil {
		d := p.advance(w)
		if d != nil && w.working.Err() == nil {
			return d
		}
	}
	p.taking <- struct{}{}
	defer func() { <-p.taking }()
	for {
		d := w.next(w.working)
		if d == nil || p.enter(w, w.queue.partitionKey(d), d) {
			return d
		}
	}
}

// enter gives w the key if it is free, and otherwise puts d in its line.
func (p *partitions) enter(w *worker, key string, d *bus.Delivery) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.lines[key]; l != nil {
		l.waiting = append(l.waiting, d)
		return false
	}
	w.line = &line{key: key}
	p.lines[key] = w.line
	return true
}

// advance takes the head of w's line, or frees the key if there is none.
func (p *partitions) advance(w *worker) *bus.Delivery {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := w.line
	if len(l.waiting) == 0 {
		delete(p.lines, l.key)
		w.line = nil
		return nil
	}
	d := l.waiting[0]
	l.waiting[0], l.waiting = nil, l.waiting[1:]
	return d
}

// partitionKey is "" for a message whose key cannot be read. Its handler reports why.
func (q *queue) partitionKey(d *bus.Delivery) (key string) {
	defer func() { _ = recover() }()
	for _, h := range q.candidates(d.Name) {
		if h.PartitionKey == nil {
			continue
		}
		if msg, err := h.decode(&d.Message); err == nil {
			if field, err := msg.Elem().FieldByIndexErr(h.PartitionKey); err == nil {
				return fmt.Sprint(reflect.Indirect(field))
			}
		}
	}
	return ""
}
