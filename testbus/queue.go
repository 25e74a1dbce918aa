package testbus

import (
	"cmp"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/nijn/nijn/bus"
)

type queue struct {
	broker *broker
	name   string

	// A queue that Enqueue made takes its arguments from the first Declare.
	declared  bool
	kind      bus.QueueKind
	ordered   bool
	delay     time.Duration
	target    string
	stopTimer func() bool   // set while a delay queue holds messages
	expiry    time.Duration // of a temporary queue
	lease     *time.Timer   // runs while a temporary queue has no consumer

	autoDelete bool
	retention  bus.Retention
	stream     *stream // holds a stream's messages, in place of ready

	ready     []entry
	unsettled map[*loan]struct{}
	held      map[*loan]*hold // the unsettled ones that are in a hold
	running   []*consumer
	locks     map[string]*lock // by name
	compacted [][]byte         // what Compact has left
	// spent are the hosts' readers of history that have come to its end, until they
	// are closed. Their hosts are still at work, on joining the queue that follows.
	spent       []*consumer
	first       int    // the index in running of the consumer to try first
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

func (q *queue) ended(e entry) bool { return !e.ends.IsZero() && !q.broker.clock.Now().Before(e.ends) }

// queue returns the named queue, which it makes if need be.
func (br *broker) queue(name string) *queue {
	q, ok := br.queues[name]
	if !ok {
		q = &queue{broker: br, name: name, unsettled: map[*loan]struct{}{}, held: map[*loan]*hold{}, locks: map[string]*lock{}}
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
		e.ends = q.broker.clock.Now().Add(time.Duration(ms) * time.Millisecond)
	}
	if q.delay > 0 {
		q.delayEntry(e)
		return
	}
	if len(q.ready) == 0 {
		if c := q.nextConsumer(e); c != nil {
			c.lend(e)
			return
		}
	}
	q.ready = append(q.ready, e)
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
	if len(q.running) > 0 {
		q.running[0].isReader() // a standby learns of it even if nothing waits
	}
	for len(q.ready) > 0 {
		if q.delay == 0 && q.ended(q.ready[0]) {
			q.pop()
			continue
		}
		c := q.nextConsumer(q.ready[0])
		if c == nil {
			return
		}
		c.lend(q.pop())
	}
}

func (q *queue) nextConsumer(e entry) *consumer {
	if q.broker.down {
		return nil
	}
	for range q.running {
		q.first %= len(q.running)
		c := q.running[q.first]
		q.first++
		if c.isReader() && c.hasRoom(e) {
			return c
		}
	}
	return nil
}

// putBack gives returned entries their old places.
func (q *queue) putBack(returned []entry) {
	if len(returned) == 0 {
		return
	}
	sortByAge(returned)
	newest := returned[len(returned)-1].serial
	ahead := sort.Search(len(q.ready), func(i int) bool { return q.ready[i].serial > newest })
	q.ready = slices.Insert(q.ready, 0, returned...)
	sortByAge(q.ready[:ahead+len(returned)])
	q.schedule()
}

// takeFront puts what waits in front before all of q's own messages.
func (q *queue) takeFront(front *queue) {
	if len(front.ready) == 0 {
		return
	}
	for i := range front.ready {
		front.ready[i].returned = true
	}
	q.ready, front.ready = append(front.ready, q.ready...), nil
	for i := range q.ready {
		q.ready[i].serial = q.broker.nextSerial()
	}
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
func (q *queue) holds(e entry) bool { return q.delay > 0 || !q.ended(e) }

func sortByAge(entries []entry) {
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.serial, b.serial) })
}
