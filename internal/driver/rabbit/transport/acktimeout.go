package transport

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

const (
	consumerTimeout = "x-consumer-timeout"
	// roomyAckTimeout is the least that a queue is declared with. A policy can lower a
	// queue's own ack timeout, but nothing can raise it once a handler needs more.
	roomyAckTimeout = 24 * time.Hour
)

// askWithAnyAckTimeout accepts a queue that exists with another ack timeout, or
// none. RabbitMQ compares that argument from 4.3 on. declare sends args.
func (d *Declarer) askWithAnyAckTimeout(queue string, args amqp.Table, declare func(*Channel) error) error {
	err := d.Ask("queue", queue, declare)
	conflict, _ := errors.AsType[*bus.ConflictError](err)
	if conflict == nil || conflict.Argument != consumerTimeout {
		return err
	}
	delete(args, consumerTimeout)
	if have, err := strconv.ParseInt(conflict.Have, 10, 64); err == nil {
		args[consumerTimeout] = have
	}
	return d.Ask("queue", queue, declare)
}

// adviseOnAckTimeout logs, once, the policy for a queue that needs more than the
// default and exists already. AMQP does not show which ack timeout it has.
func (d *Declarer) adviseOnAckTimeout(q bus.Queue) {
	if q.AckTimeout <= bus.DefaultAckTimeout || d.client.advised.has(q.Name) {
		return
	}
	switch err := d.FindQueue(q.Name); {
	case err == nil:
		d.client.Log.Warn("a handler's timeout needs a longer ack timeout than the broker's default; "+
			"if the queue has no x-consumer-timeout, set this policy, or add its definition to the queue's own; "+
			"if it has a lower one, which no policy raises, make the queue anew",
			"queue", q.Name, "pattern", "^"+regexp.QuoteMeta(q.Name)+"$",
			"definition", fmt.Sprintf(`{"consumer-timeout":%d}`, q.AckTimeout.Milliseconds()))
	case !errors.Is(err, bus.ErrNoRoute):
		return
	}
	d.client.advised.add(q.Name)
}
