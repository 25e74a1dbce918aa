package consume

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/internal/driver/rabbit/transport"
)

// The fault is worked out when it is asked for, so no timer can report it behind an attach that has succeeded.
func TestHealthWhileTheBrokerDoesNotAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, err := transport.New(transport.Config{URLs: []string{"amqp://127.0.0.1:1"}})
		if err != nil {
			t.Fatal(err)
		}
		_ = client.Close() // so that it never dials
		c, lost := &consumer{client: client, taking: t.Context()}, errors.New("lost")
		c.setFault(fault{cause: lost, asked: time.Now()})
		if err := c.Health(); !errors.Is(err, lost) {
			t.Errorf("at first, Health = %v, want %v", err, lost)
		}
		time.Sleep(hungAfter)
		if err := c.Health(); !errors.Is(err, errHung) {
			t.Errorf("after %v, Health = %v, want %v", hungAfter, err, errHung)
		}
		c.session.Store(&session{consumer: c, alive: t.Context(), ch: &transport.Channel{Channel: &amqp.Channel{}}})
		if err := c.Health(); err != nil {
			t.Errorf("attached at that moment, Health = %v, want nil", err)
		}
	})
}
