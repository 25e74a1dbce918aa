// Package budget bounds what a consumer has in hand, the same way on every driver.
package budget

import "github.com/nijn/nijn/bus"

const (
	// maxBytes is the most that a consumer holds, unless one delivery for each worker comes to more.
	maxBytes = 32 << 20
	// overhead is about what a delivery takes beside its body.
	overhead = 1 << 10
)

// Size is the memory that m takes.
func Size(m *bus.Message) int { return cap(m.Body) + overhead }

// Budget is one consumer's bound. It is not safe for concurrent use.
type Budget struct {
	workers, want int
	least         int // that want can be
	fixed         bool
	// typical rises within a few dozen large messages, and falls over some hundreds of small ones.
	recent, typical int
	// putOff counts the deliveries that take no worker's place, since they wait for their time.
	putOff, putOffSize int
}

// For returns the budget of a consumer of q.
func For(s bus.Subscription, q bus.Queue) Budget {
	workers := max(s.Workers, 1)
	switch {
	case q.Ordered:
		return Budget{workers: 1, want: 1, fixed: true}
	case s.Prefetch > 0:
		return Budget{workers: s.Prefetch, want: s.Prefetch, fixed: true}
	case q.AutoDelete: // it would go if its consumer subscribed anew
		return Budget{workers: 2 * workers, want: 2 * workers, fixed: true}
	case s.Paced:
		return Budget{workers: workers, least: 1, want: 1}
	}
	return Budget{workers: workers, least: workers, want: workers}
}

// Fixed reports whether the prefetch never changes.
func (b *Budget) Fixed() bool { return b.fixed }

// Workers is how many deliveries the reader works on at once. Those always fit.
func (b *Budget) Workers() int { return min(b.workers, b.want) }

// Capacity is the most that Prefetch ever is.
func (b *Budget) Capacity() int {
	if b.fixed {
		return b.want
	}
	return max(bus.MaxWant, b.workers)
}

// Want is [bus.Consumer.Want].
func (b *Budget) Want(n int) {
	if !b.fixed {
		b.want = min(max(n, b.least), b.Capacity())
	}
}

// MakeRoom counts a delivery that is in [bus.Receipt.HoldUntil], if the limits allow, until undo is called.
func (b *Budget) MakeRoom(size int) (undo func()) {
	if b.fixed || b.putOff >= bus.MaxPutOff || b.putOffSize+size > bus.MaxPutOffBytes {
		return func() {}
	}
	b.putOff, b.putOffSize = b.putOff+1, b.putOffSize+size
	return func() { b.putOff, b.putOffSize = b.putOff-1, b.putOffSize-size }
}

// PutOff is how many deliveries may be in hand on top of Prefetch.
func (b *Budget) PutOff() int { return b.putOff }

// Observe takes note of a delivery's size.
func (b *Budget) Observe(size int) {
	b.recent += (size - b.recent) / 16
	b.typical = max(b.recent, b.typical-b.typical/512)
}

// Prefetch is how many deliveries to ask the broker for. It aims at half of the
// bound, so that sizes can vary without passing it.
func (b *Budget) Prefetch() int {
	return min(b.want, max(b.workers+1, maxBytes/2/max(b.typical, 1)))
}

// Fits reports whether so many deliveries, of that total size, may be in hand.
func (b *Budget) Fits(count, size int) bool {
	return count <= b.workers+1 || size <= maxBytes
}
