package testbus

import (
	"fmt"
	"slices"
	"time"

	"github.com/nijn/nijn/bus"
)

// reader is a consumer's way through a stream.
type reader struct {
	from time.Time
	turn *turn // nil if it reads history only

	waited    bool  // it has stood by
	begun     bool  // it stands by no more
	exhausted bool  // it reads history only, and has fetched it all
	next      int64 // the offset to lend next
	returned  int64 // the offsets from next up to this one were given back
	end       int64 // of the stream, when it began
	begins    time.Time
}

// turn is what the readers that share a position queue take from each other.
type turn struct {
	// holder is the reader at work or, once that has gone, the one whose place is saved.
	holder *consumer
}

// joinStream makes c a reader, if its queue is a stream.
func (c *consumer) joinStream(s bus.Subscription) error {
	q := c.queue
	if q.stream == nil {
		return nil
	}
	c.reader = &reader{from: s.From}
	if s.HistoryOnly {
		return nil
	}
	declared, _ := c.topology.Queue(q.name)
	if _, ok := c.topology.Queue(declared.Position); !ok {
		return fmt.Errorf("stream %q has no queue for its position in the subscription's topology; add one there, or read history only", s.Queue)
	}
	if q.stream.turns[declared.Position] == nil {
		q.stream.turns[declared.Position] = &turn{}
	}
	c.reader.turn = q.stream.turns[declared.Position]
	return nil
}

// feedReaders lends each reader what it has room for. So, as on any queue, a
// message is unread only behind unsettled ones, and Wait counts it as work.
func (q *queue) feedReaders() {
	q.trim()
	if q.broker.down {
		return
	}
	for _, c := range slices.Clone(q.running) {
		if c.reader.begun || c.begin() {
			c.readOn()
		}
	}
}

// begin finds where to start, unless it is another reader's turn.
func (c *consumer) begin() bool {
	r, s := c.reader, c.queue.stream
	var last *consumer
	if r.turn != nil {
		last = r.turn.holder
		if last != nil && (!last.stopped || last.lent > 0) {
			r.waited = true
			return false
		}
		r.turn.holder = c
	}
	r.begun, r.end = true, s.end()
	if last != nil && (r.from.IsZero() || r.waited && r.from.Equal(last.reader.from)) {
		r.next, r.returned = last.reader.next, last.reader.returned
		return true
	}
	r.next = s.first
	if !r.from.IsZero() {
		r.next = s.seek(r.from)
		if len(s.log) > 0 && s.log[0].time().After(r.from) {
			r.begins = s.log[0].time()
		}
	}
	return true
}

func (c *consumer) readOn() {
	r, s := c.reader, c.queue.stream
	if r.next < s.first {
		r.next, r.begins = s.first, s.log[0].time()
	}
	room := cap(c.deliveries)
	if c.queue.ordered {
		room = 1
	}
	for ; r.next < c.limit() && c.lent < room; r.next++ {
		e := s.log[r.next-s.first].entry
		e.returned = r.next < r.returned
		c.lend(e)
	}
	if r.turn != nil || r.next < r.end {
		return
	}
	if !r.exhausted {
		r.exhausted = true
		close(c.deliveries)
	}
	// Until then it counts as running, so that Wait waits for its last deliveries.
	if c.lent == 0 {
		c.stop()
	}
}

// limit is the offset up to which c can read now.
func (c *consumer) limit() int64 {
	if c.reader.turn == nil {
		return c.reader.end
	}
	return c.queue.stream.end()
}

// unread counts the messages that a stream's readers have yet to fetch.
func (q *queue) unread() (n int) {
	for _, c := range q.running {
		if r := c.reader; r != nil && r.begun {
			n += int(max(c.limit()-r.next, 0))
		}
	}
	return n
}

func (c *consumer) History() bus.History {
	c.bus.broker.mu.Lock()
	defer c.bus.broker.mu.Unlock()
	r := c.reader
	if r == nil {
		return bus.History{}
	}
	h := bus.History{Left: max(r.end-r.next, 0), Begins: r.begins}
	for l := range c.queue.unsettled {
		if l.consumer == c && l.entry.offset < r.end {
			h.Left++
		}
	}
	return h
}
