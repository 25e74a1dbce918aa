package consume

import (
	"context"
	"regexp"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// lostAll says why the broker has taken back the session's deliveries, or is nil.
func (s *session) lostAll() error {
	switch {
	case s.alive.Err() != nil:
		return context.Cause(s.alive)
	case s.ch.IsClosed():
		return explainClose(s.ch.Reason())
	}
	return nil
}

// shortestAckTimeout is less than any broker allows in earnest.
const shortestAckTimeout = time.Second

// explainCancel says why the broker has cancelled a feed. From RabbitMQ 4.3 on,
// that is also how a quorum queue enforces the ack timeout, and it gives no
// reason. So if the queue is still there, the oldest delivery has been too slow.
func (s *session) explainCancel(f *feed) error {
	cause := s.ch.WhyEnded()
	if !f.quorum || !s.ch.Conn.CancelsOnAckTimeout() {
		return cause
	}
	var longest time.Duration
	s.mu.Lock()
	for _, d := range s.lent {
		longest = max(longest, time.Since(d.Arrived))
	}
	s.mu.Unlock()
	if longest < shortestAckTimeout {
		return cause
	}
	// A channel of its own, as a missing queue would close the session's with another cause.
	// One that is being deleted answers with zeros.
	if state, err := s.client.Count(s.alive, s.ch.Conn, s.queue.Name); err != nil || state.Messages+state.Consumers == 0 {
		return cause
	}
	return &bus.AckTimeoutError{Timeout: longest.Round(time.Second)}
}

var ackTimeoutText = regexp.MustCompile(`delivery acknowledgement .* timed out\. Timeout value used: (\d+) ms`)

// explainClose reads the broker's text, which is all that it gives.
func explainClose(reason *amqp.Error) error {
	if m := ackTimeoutText.FindStringSubmatch(reason.Reason); m != nil {
		if timeout, err := time.ParseDuration(m[1] + "ms"); err == nil {
			return &bus.AckTimeoutError{Timeout: timeout}
		}
	}
	return reason
}
