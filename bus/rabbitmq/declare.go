package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// Declare implements [bus.Bus]. All but temporary queues are declared again
// whenever the broker may have lost them.
func (b *Bus) Declare(ctx context.Context, t bus.Topology) error {
	full, err := b.names.Topology(t)
	if err != nil {
		return err
	}
	err = b.insist(ctx, func(conn *connection) error {
		return b.await(ctx, func() error { return b.declare(conn, full) })
	})
	if err == nil {
		b.remember(full)
	}
	return err
}

// insist runs f on the consuming connection, and again if that is lost meanwhile.
func (b *Bus) insist(ctx context.Context, f func(*connection) error) error {
	for pace := newPacer(); ; {
		conn, err := b.receiving.get(ctx)
		if err != nil {
			return unsent(err)
		}
		if err = f(conn); err == nil || !conn.gone() {
			return err
		}
		if !pace.wait(ctx) {
			return unsent(fmt.Errorf("%w; gave up waiting: %w", err, ctx.Err()))
		}
	}
}

// declare works on channels of its own, since the broker closes one at each objection.
// The names in t are full ones.
func (b *Bus) declare(conn *connection, t bus.Topology) error {
	d := declarer{conn: conn, direct: b.names.Direct(), expiry: b.expiry()}
	defer d.close()
	if d.direct != "" && len(t.Queues) > 0 {
		if err := d.exchange(bus.Exchange{Name: d.direct, Kind: bus.Direct}); err != nil {
			return err
		}
	}
	for _, e := range t.Exchanges {
		if err := d.exchange(e); err != nil {
			return err
		}
	}
	for _, q := range t.Queues {
		if q.Existing {
			if err := d.findQueue(q.Name); err != nil {
				return err
			}
			continue
		}
		if err := d.queue(q); err != nil {
			return err
		}
		// At once, since a dead letter with no route stalls its delay queue for minutes.
		if d.direct != "" {
			if err := d.bind(q.Name, bus.Binding{Exchange: d.direct, Pattern: q.Name}); err != nil {
				return err
			}
		}
	}
	// Bindings come last, so that no message arrives before it can be retried or parked.
	for _, q := range t.Queues {
		if q.Existing {
			continue
		}
		for _, binding := range q.Bindings {
			if err := d.bind(q.Name, binding); err != nil {
				return err
			}
		}
	}
	return nil
}

type declarer struct {
	conn   *connection
	ch     *channel
	direct string // the exchange that reaches a queue by its name
	expiry int64  // of temporary queues
}

// expiry is the x-expires argument of temporary queues.
func (b *Bus) expiry() int64 { return max(b.settings.TemporaryExpiry.Milliseconds(), 1) }

func (d *declarer) bind(queue string, to bus.Binding) error {
	return d.ask("queue", queue, func(ch *channel) error {
		return ch.QueueBind(queue, to.Pattern, to.Exchange, false, nil)
	})
}

func (d *declarer) close() {
	if d.ch != nil {
		_ = d.ch.Close() // everything on it has been answered
	}
}

func (d *declarer) exchange(e bus.Exchange) error {
	err := d.makeExchange(e)
	// A user may be allowed to use an exchange that only others may configure.
	if o := objection(err); o != nil && o.Code == amqp.AccessRefused {
		if d.findExchange(e.Name) == nil {
			err = nil
		}
	}
	if err == nil {
		d.conn.exchanges.add(e.Name)
	}
	return err
}

func (d *declarer) makeExchange(e bus.Exchange) error {
	return d.ask("exchange", e.Name, func(ch *channel) error {
		return ch.ExchangeDeclare(e.Name, string(e.Kind), !e.Transient, false, false, false, nil)
	})
}

func (d *declarer) findExchange(name string) error {
	return d.ask("exchange", name, func(ch *channel) error {
		return ch.ExchangeDeclarePassive(name, "", true, false, false, false, nil)
	})
}

func (d *declarer) findQueue(name string) error {
	err := d.ask("queue", name, func(ch *channel) error {
		_, err := ch.QueueDeclarePassive(name, true, false, false, false, nil)
		return err
	})
	if o := objection(err); o != nil && o.Code == amqp.NotFound {
		return fmt.Errorf("%w: there is no queue %q; start the service that declares it first", bus.ErrNoRoute, name)
	}
	return err
}

// RabbitMQ 4 deletes a message after 20 deliveries unless the limit is -1.
// RabbitMQ 3 refuses that value, so a queue made there gets a limit out of
// reach, and keeps it when the broker is upgraded.
const (
	deliveryLimit = "x-delivery-limit"
	noLimit       = -1
	noLimitOn3    = math.MaxInt32
)

func (d *declarer) queue(q bus.Queue) error {
	args := d.arguments(q)
	declare := func(ch *channel) error {
		_, err := ch.QueueDeclare(q.Name, !q.AutoDelete, q.AutoDelete, false, false, args)
		return err
	}
	if q.Kind != bus.Quorum {
		return d.ask("queue", q.Name, declare)
	}
	if !d.conn.version3() {
		args[deliveryLimit] = int64(noLimit)
		err := d.ask("queue", q.Name, declare)
		var conflict *bus.ConflictError
		if !errors.As(err, &conflict) || conflict.Argument != deliveryLimit {
			return err
		}
		if conflict.Have != strconv.Itoa(noLimitOn3) {
			return d.conflictOfKind(q, conflict)
		}
	}
	args[deliveryLimit] = int64(noLimitOn3)
	err := d.ask("queue", q.Name, declare)
	if conflict := (*bus.ConflictError)(nil); errors.As(err, &conflict) && conflict.Argument == deliveryLimit {
		return d.conflictOfKind(q, conflict)
	}
	return err
}

// conflictOfKind looks behind a conflict over the delivery limit. The broker
// names only the first difference, and the queue's type is the more telling one.
func (d *declarer) conflictOfKind(q bus.Queue, first *bus.ConflictError) error {
	err := d.ask("queue", q.Name, func(ch *channel) error {
		_, err := ch.QueueDeclare(q.Name, true, false, false, false, d.arguments(q))
		return err
	})
	if other := (*bus.ConflictError)(nil); errors.As(err, &other) && other.Argument != deliveryLimit {
		return other
	}
	return first
}

func (d *declarer) arguments(q bus.Queue) amqp.Table {
	args := amqp.Table{"x-queue-type": string(q.Kind)}
	if q.Kind == bus.Stream {
		addRetention(args, q.Retention)
		return args
	}
	if q.Temporary {
		// It is durable all the same: RabbitMQ 4.3 refuses a transient queue that is not exclusive.
		args["x-expires"] = d.expiry
	}
	if q.Ordered {
		args["x-single-active-consumer"] = true
	}
	if q.Delay > 0 {
		args["x-message-ttl"] = int64(q.Delay / time.Millisecond)
		args["x-dead-letter-exchange"] = d.direct
		args["x-dead-letter-routing-key"] = q.Target
		if q.Kind == bus.Quorum {
			// Without both of these, a message can be lost on its way back.
			args["x-dead-letter-strategy"] = "at-least-once"
			args["x-overflow"] = "reject-publish"
		}
	}
	return args
}

func (d *declarer) ask(kind, name string, request func(*channel) error) (err error) {
	if d.ch == nil || d.ch.IsClosed() {
		if d.ch, err = d.conn.openChannel(); err != nil {
			return fmt.Errorf("declare %s %q: %w", kind, name, err)
		}
	}
	if err = request(d.ch); err == nil {
		return nil
	}
	o := objection(err)
	if o == nil {
		return fmt.Errorf("declare %s %q: %w", kind, name, err)
	}
	if conflict := parseConflict(kind, name, o.Reason); conflict != nil {
		return conflict
	}
	return fmt.Errorf("declare %s %q: %w: %w", kind, name, bus.ErrRefused, o)
}
