package transport

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// transientFeature is RabbitMQ's name for queues that are neither durable nor
// exclusive. From 4.3 on it denies them by default.
const transientFeature = "transient_nonexcl_queues"

// transientRule is whether a connection's node denies them. Only a restart of the node changes that.
type transientRule struct {
	asked  sync.Once
	denied bool
}

// makeTransient declares a queue that goes with its last consumer. The broker
// denies one by closing the whole connection, so the first is tried on a spare.
func (d *Declarer) makeTransient(name string, declare func(*Channel) error) error {
	rule := &d.conn.transient
	rule.asked.Do(func() { rule.denied = deniesTransient(d.client.trySpare(d.conn.address, declare)) })
	if !rule.denied {
		if err := d.Ask("queue", name, declare); !deniesTransient(err) {
			return err
		}
	}
	return fmt.Errorf("%w queue %q, which is not durable, as Minor.Nijn's command queues have to be; "+
		`put "deprecated_features.permit.%s = true" in the rabbitmq.conf of each node and restart it, `+
		`or, if no C# service serves this queue, tag it kind:"quorum"`, bus.ErrRefused, name, transientFeature)
}

func deniesTransient(err error) bool {
	closed, ok := errors.AsType[*amqp.Error](err)
	return ok && closed.Code == amqp.InternalError && strings.Contains(closed.Reason, transientFeature)
}

// trySpare makes one request on a connection that nothing else uses.
func (b *Client) trySpare(a address, request func(*Channel) error) error {
	spare, err := b.dial(b.Life, a, "probing")
	if err != nil {
		return err
	}
	defer spare.close()
	ctx, cancel := context.WithTimeout(b.Life, a.timeout)
	defer cancel()
	defer context.AfterFunc(ctx, spare.close)()
	ch, err := spare.OpenChannel()
	if err != nil {
		return err
	}
	return request(ch)
}
