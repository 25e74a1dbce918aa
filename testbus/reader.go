package testbus

import (
	"cmp"
	"slices"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/place"
)

// reader is a consumer's way through a stream.
type reader struct {
	start    place.Start
	stoodBy  bool
	progress *place.Progress // nil until it has begun
	cursor   int64           // the offset to look at next
	again    []entry         // given back, and to be lent before those
	begins   time.Time       // set if retention has overtaken it, by however little
}

// joinStream makes c a reader, if its queue is a stream.
func (c *consumer) joinStream(s bus.Subscription) {
	if c.queue.stream == nil {
		return
	}
	c.reader = &reader{start: place.Start{From: s.From, At: c.queue.broker.clock.Now()}}
	if s.HistoryOnly {
		c.beginReading(nil)
	}
}

// beginReading finds where to start, given the reader before it, if any.
func (c *consumer) beginReading(previous *consumer) {
	c.queue.trim()
	r, s := c.reader, c.queue.stream
	switch from := r.start.From; {
	case previous != nil && (from.IsZero() || r.progress != nil || r.stoodBy && !r.start.GoesBackAfter(previous.reader.start)):
		r.progress = place.Resume(previous.reader.progress.Place(), 0, s.end())
	case from.IsZero():
		r.progress = place.Begin(s.first, 0, s.end(), time.Time{})
	default:
		var begins time.Time
		if len(s.log) > 0 && s.log[0].time().After(from) {
			begins = s.log[0].time()
		}
		r.progress = place.Begin(s.seek(from), 0, s.end(), begins)
	}
	r.cursor, r.again = r.progress.Place().Next, nil
}

// rewind has the returned entries lent again, before any that are unread.
func (r *reader) rewind(returned []entry) {
	r.again = append(r.again, returned...)
	sortByAge(r.again)
}

// feedReaders lends each reader what it has room for. So, as on any queue, a
// message is unread only behind unsettled ones, and Wait counts it as work.
func (q *queue) feedReaders() {
	q.trim()
	if q.broker.down {
		return
	}
	for _, c := range slices.Clone(q.running) {
		if c.isReader() {
			c.readOn()
		}
	}
}

func (c *consumer) readOn() {
	r, s := c.reader, c.queue.stream
	for ; len(r.again) > 0; r.again = r.again[1:] {
		if !c.hasRoom(r.again[0]) {
			return
		}
		c.lend(r.again[0])
	}
	if r.cursor < s.first {
		r.progress.SkipTo(s.first, s.log[0].time())
		r.cursor, r.begins = s.first, s.log[0].time()
	}
	for ; r.cursor < c.limit(); r.cursor++ {
		e := s.log[r.cursor-s.first].entry
		if !c.hasRoom(e) {
			return
		}
		var wanted bool
		if wanted, e.returned = r.progress.Take(e.offset, e.message); wanted {
			c.lend(e)
		}
	}
	// History has ended only once nothing is lent, which could come again.
	if c.lock == nil && c.lent == 0 {
		if c.workers == 0 { // it says when it is stalled, as a host does
			c.queue.spent = append(c.queue.spent, c)
		}
		c.stop()
	}
}

// limit is the offset up to which c can read now.
func (c *consumer) limit() int64 {
	if c.lock == nil {
		return c.reader.progress.End()
	}
	return c.queue.stream.end()
}

// unread counts the messages that a stream's readers have yet to fetch.
func (q *queue) unread() (n int) {
	for _, c := range q.running {
		if r := c.reader; r != nil && !c.state.Standby && r.progress != nil {
			n += len(r.again) + int(max(c.limit()-r.cursor, 0))
		}
	}
	return n
}

func (c *consumer) History() (h bus.History) {
	c.locked(func() {
		if r := c.reader; r != nil && !c.state.Standby && r.progress != nil {
			h = r.progress.History()
			h.Begins = cmp.Or(r.begins, h.Begins)
		}
	})
	return h
}
