package consume

import (
	"time"

	"github.com/nijn/nijn/internal/driver/rabbit/stream"
	"github.com/nijn/nijn/internal/wait"
)

// streamAckDelay is long, since a stream's acks only ask for more.
const streamAckDelay = 100 * time.Millisecond

// streaming is the part of a session that only a stream needs.
type streaming struct {
	reading *stream.Reading // nil while it stands by
	atEnd   bool            // it reads only history, and has had it all
}

func (s *session) beginStream() error {
	reading, err := s.reader.Begin(s.alive, s.ch.Conn, s.lock)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.reading, s.acks.delay = reading, streamAckDelay
	prefetch := s.prefetch()
	s.mu.Unlock()
	s.client.Spawn(func() { s.fail(s.reader.WatchReplica(s.alive, s.ch.Conn)) })
	return s.subscribe(prefetch)
}

// takeFromStream reports whether d is for the reader.
func (s *session) takeFromStream(d *delivery) bool {
	var fate stream.Fate
	switch d.offset, fate = s.reading.Take(&d.Delivery); fate {
	case stream.Pass:
		s.ack(d)
	case stream.End:
		// The session stays until all is settled. If it is lost before, the next reads the rest again.
		s.atEnd = true
		wait.Signal(s.wake)
	}
	return fate == stream.Deliver
}

func (s *session) finishStream() {
	if s.reading != nil {
		s.reading.Finish(s.alive)
	}
}
