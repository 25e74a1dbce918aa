package consume

import (
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/internal/driver/rabbit/transport"
	"github.com/nijn/nijn/internal/wait"
)

// RabbitMQ closes a whole connection when it fails at one queue, as over a
// message from AMQP 1.0 that it cannot convert, and does not say at which. So
// consumers to whom that happens twice go on each by itself. The one to whom it
// then happens again has that queue, and tries only seldom.

const (
	// sameCrash is how long a session has to last for its end to have a new cause.
	sameCrash = time.Minute
	// trialLasts is how long after its start a session may still meet the same message.
	trialLasts = 10 * time.Second
)

// restsAfterCrash are long, since each attempt returns the messages beside the
// bad one, which brings them nearer to a delivery limit.
var restsAfterCrash = []time.Duration{10 * time.Second, time.Minute, 10 * time.Minute}

var errBrokerFails = errors.New("the broker fails at this queue, and its log says why: " +
	"a message from AMQP 1.0 that it cannot convert has to be removed with an AMQP 1.0 client, " +
	"and a queue whose process is gone for good has to be deleted")

// isolation is what a consumer does about such crashes.
type isolation struct {
	own     transport.Detour // its own connection, if it has one
	triedAt time.Time        // when the last session began
	// crashes counts the sessions in a row that ended so, and strikes those of them on its own connection.
	crashes, strikes int
}

func isCrash(err error) bool {
	e, ok := errors.AsType[*amqp.Error](err)
	return ok && e.Code == amqp.InternalError
}

func (i *isolation) isWanted() bool { return i.crashes >= 2 }

// noteEnd takes why a session has ended or could not begin, and adds what is known of that.
func (i *isolation) noteEnd(cause error) error {
	if !isCrash(cause) || time.Since(i.triedAt) > sameCrash {
		i.crashes, i.strikes = 0, 0
	}
	if !isCrash(cause) {
		return cause
	}
	if i.crashes++; i.own.Connection == nil {
		return cause
	}
	i.strikes++
	return fmt.Errorf("%w; %w", cause, errBrokerFails)
}

// restAfterCrash ends early once a message, or the queue, has been removed.
func (c *consumer) restAfterCrash() {
	strikes, most := c.isolation.strikes, 0
	if strikes == 0 {
		return
	}
	rest := restsAfterCrash[min(strikes, len(restsAfterCrash))-1]
	for end := time.Now().Add(rest); time.Now().Before(end) && wait.For(c.taking, time.Second); {
		shared, err := c.client.Receiving(c.taking)
		if err != nil {
			return
		}
		state, err := c.client.Count(c.taking, shared, c.queue.Name)
		// A busy queue answers with zeros.
		if err != nil || state.Messages < most && (state.Messages > 0 || most == 1) {
			return
		}
		most = max(most, state.Messages)
	}
}

// connection returns the one for the next session. The consumer keeps its own for as long as that lasts.
func (c *consumer) connection(shared *transport.Connection) *transport.Connection {
	i := &c.isolation
	i.triedAt = time.Now()
	if i.own.Connection != nil {
		if !i.own.Gone() {
			return i.own.Connection
		}
		i.own.Close()
		i.own = transport.Detour{}
	}
	if !i.isWanted() {
		return shared
	}
	for i.own = range c.client.Detours(c.trying, shared, "consuming one queue") {
		if i.strikes == 0 {
			c.log.Warn("the broker keeps closing the shared connection with an internal error, so this queue gets a connection of its own")
		}
		return i.own.Connection
	}
	if i.crashes == 2 {
		c.log.Warn("the broker keeps closing the shared connection with an internal error, and allows this queue no other; its log says why")
	}
	return shared
}

// mayCrash reports whether an ack is likely to be lost, so that a renewal would only multiply its message.
func (s *session) mayCrash() bool { return s.onTrial && time.Since(s.began) < trialLasts }
