package testbus

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/nijn/nijn/bus"
)

type queue struct {
	broker *broker
	name   string

	// A queue that Enqueue made takes its arguments from the first Declare.
	declared bool
	kind     bus.QueueKind
	ordered  bool
	delay    time.Duration
	target   string
	timer    *time.Timer   // runs while a delay queue holds messages
	expiry   time.Duration // of a temporary queue
	lease    *time.Timer   // runs while a temporary queue has no consumer

	autoDelete bool
	retention  bus.Retention
	stream     *stream // holds a stream's messages, in place of ready

	ready       []entry
	unsettled   map[*loan]struct{}
	held        map[*loan]chan struct{} // the unsettled ones that are in Hold; closing ends it
	running     []*consumer
	turn        int    // the index in running of the consumer to try first
	lastRouting uint64 // keeps a second matching binding from storing a second copy
}

// entry is a message's place in one queue.
type entry struct {
	message  *bus.Message
	serial   uint64
	offset   int64 // in a stream
	returned bool  // a consumer has given it back
	// ends is when it expires or, in a delay queue, moves on. Zero is never.
	ends time.Time
}

func (e entry) ended() bool { return !e.ends.IsZero() && !time.Now().Before(e.ends) }

// queue returns the named queue, which it makes if need be.
func (br *broker) queue(name string) *queue {
	q, ok := br.queues[name]
	if !ok {
		q = &queue{broker: br, name: name, unsettled: map[*loan]struct{}{}, held: map[*loan]chan struct{}{}}
		br.queues[name] = q
	}
	return q
}

func (q *queue) push(m *bus.Message) {
	for range q.broker.mishaps.copies(q.name) {
		q.store(m)
	}
}

func (q *queue) store(m *bus.Message) {
	if q.stream != nil {
		q.stream.append(m)
		q.feed()
		return
	}
	e := entry{message: m, serial: q.broker.nextSerial()}
	if m.Expiration != "" {
		ms, _ := strconv.ParseInt(m.Expiration, 10, 64) // Message.Check has read it
		e.ends = time.Now().Add(time.Duration(ms) * time.Millisecond)
	}
	if q.delay > 0 {
		e.ends = q.due(e)
	}
	// A consumer with room means that nothing waits ahead of this message.
	if c := q.nextConsumer(); c != nil {
		c.lend(e)
		return
	}
	q.ready = append(q.ready, e)
	q.schedule()
}

func (q *queue) pop() entry {
	e := q.ready[0]
	q.ready[0] = entry{}
	q.ready = q.ready[1:]
	return e
}

// feed hands out waiting messages until no consumer has room.
func (q *queue) feed() {
	if q.stream != nil {
		q.feedReaders()
		return
	}
	for len(q.ready) > 0 {
		if q.delay == 0 && q.ready[0].ended() {
			q.pop()
			continue
		}
		c := q.nextConsumer()
		if c == nil {
			return
		}
		c.lend(q.pop())
	}
}

func (q *queue) nextConsumer() *consumer {
	if q.broker.down {
		return nil
	}
	if q.ordered {
		// The oldest consumer is the active one. What a stopped one has in hand counts too.
		if len(q.running) == 0 || len(q.unsettled) > 0 {
			return nil
		}
		return q.running[0]
	}
	for range q.running {
		q.turn %= len(q.running)
		c := q.running[q.turn]
		q.turn++
		if c.lent < cap(c.deliveries) {
			return c
		}
	}
	return nil
}

// entries returns what is unsettled or waiting, or what a stream keeps, oldest first.
func (q *queue) entries() []entry {
	if q.stream != nil {
		return q.kept()
	}
	all := make([]entry, 0, len(q.unsettled)+len(q.ready))
	for l := range q.unsettled {
		all = append(all, l.entry)
	}
	for _, e := range q.ready {
		if q.holds(e) {
			all = append(all, e)
		}
	}
	sortByAge(all)
	return all
}

// holds is false for a waiting entry that has expired. Like RabbitMQ, a queue
// removes such an entry only once it is at the front.
func (q *queue) holds(e entry) bool { return q.delay > 0 || !e.ended() }

func sortByAge(entries []entry) {
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.serial, b.serial) })
}
