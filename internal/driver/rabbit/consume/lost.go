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
