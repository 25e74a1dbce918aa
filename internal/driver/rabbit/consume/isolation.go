package consume

import (
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/internal/driver/rabbit/transport"
)

// RabbitMQ closes a whole connection when it fails at one queue, as over a
// message from AMQP 1.0 that it cannot convert, and does not say at which. So
// consumers to whom that happens twice go on each by itself, and only that queue's stays down.

// sameCrash is how soon a second closing has to follow, to be put down to the same cause.
const sameCrash = time.Minute

var errUndeliverable = errors.New("the broker fails as it delivers from this queue, and its log says why; " +
	"if it cannot convert a message from AMQP 1.0, remove that with an AMQP 1.0 client")

// isolation is a consumer's connection of its own, and the reason for one.
type isolation struct {
	own       transport.Detour
	wanted    bool
	announced bool
	lastCrash time.Time
}

func isCrash(err error) bool {
	e, ok := errors.AsType[*amqp.Error](err)
	return ok && e.Code == amqp.InternalError
}

// noteEnd takes why a session has ended, or could not begin.
func (i *isolation) noteEnd(cause error) {
	if i.wanted = isCrash(cause) && time.Since(i.lastCrash) < sameCrash; isCrash(cause) {
		i.lastCrash = time.Now()
	}
}

// connection returns the one for the next session. The consumer keeps its own for as long as that lasts.
func (c *consumer) connection(shared *transport.Connection) *transport.Connection {
	i := &c.isolation
	if i.own.Connection != nil && !i.own.Gone() {
		return i.own.Connection
	}
	if i.own.Close != nil {
		i.own.Close()
	}
	if i.own = (transport.Detour{}); i.wanted {
		for i.own = range c.client.Detours(c.trying, shared, "consuming one queue") {
			if !i.announced {
				c.log.Warn("the broker keeps closing the shared connection with an internal error, so this queue gets a connection of its own")
			}
			i.announced = true
			return i.own.Connection
		}
	}
	i.announced = false
	return shared
}
