package testbus

import (
	"time"

	"github.com/nijn/nijn/bus"
)

// stream is the log of a queue that keeps what has been read.
type stream struct {
	broker *broker
	log    []record
	first  int64 // the offset of log[0]
	bytes  int64 // of the bodies in log
}

type record struct {
	entry
	arrived time.Time
}

// time is when the message was published or, if its sender did not say, stored.
func (r *record) time() time.Time {
	if t := r.message.Time(); !t.IsZero() {
		return t
	}
	return r.arrived
}

// becomeStream takes over what Enqueue has put in the queue so far.
func (q *queue) becomeStream() {
	if q.stream != nil {
		return
	}
	q.stream = &stream{broker: q.broker}
	for len(q.ready) > 0 {
		q.stream.append(q.pop().message)
	}
}

// end is the offset that the next message will get.
func (s *stream) end() int64 { return s.first + int64(len(s.log)) }

func (s *stream) append(m *bus.Message) {
	s.log = append(s.log, record{entry{message: m, serial: s.broker.nextSerial(), offset: s.end()}, s.broker.clock.Now()})
	s.bytes += int64(len(m.Body))
}

// seek returns the offset of the first message from t on.
func (s *stream) seek(t time.Time) int64 {
	for i := range s.log {
		if !s.log[i].time().Before(t) {
			return s.log[i].offset
		}
	}
	return s.end()
}

// trim applies the retention. It runs whenever the stream is looked at, so it
// needs no timer. Like RabbitMQ, it counts age from arrival and spares the newest.
func (q *queue) trim() {
	s, keep := q.stream, q.retention
	for len(s.log) > 1 {
		tooOld := keep.MaxAge > 0 && s.broker.clock.Now().Sub(s.log[0].arrived) >= keep.MaxAge
		tooLarge := keep.MaxBytes > 0 && s.bytes > keep.MaxBytes
		if !tooOld && !tooLarge {
			return
		}
		s.bytes -= int64(len(s.log[0].message.Body))
		s.log[0] = record{}
		s.log = s.log[1:]
		s.first++
	}
}

func (q *queue) kept() []entry {
	q.trim()
	all := make([]entry, len(q.stream.log))
	for i, r := range q.stream.log {
		all[i] = r.entry
	}
	return all
}
