package transport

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

// Declare implements [bus.Bus].
func (b *Client) Declare(ctx context.Context, t bus.Topology) error {
	full, err := b.Names.Topology(t)
	if err != nil {
		return err
	}
	err = b.Insist(ctx, func(conn *Connection) error {
		return b.Await(ctx, func() error { return b.DeclareOn(conn, full) })
	})
	if err == nil {
		b.remember(full)
	}
	return err
}

// Insist runs f on the consuming connection, and again if that is lost meanwhile.
func (b *Client) Insist(ctx context.Context, f func(*Connection) error) error {
	for retries := NewBackoff(); ; {
		conn, err := b.receiving.get(ctx)
		if err != nil {
			return unsent(err)
		}
		if err = f(conn); err == nil || !conn.Gone() || isShortage(err) {
			return err
		}
		if !retries.Wait(ctx) {
			return unsent(fmt.Errorf("%w; gave up waiting: %w", err, ctx.Err()))
		}
	}
}

// DeclareOn works on channels of its own, since the broker closes one at each objection.
// The names in t are full ones.
func (b *Client) DeclareOn(conn *Connection, t bus.Topology) error {
	d := b.Declarer(conn)
	defer d.Close()
	return d.Declare(t)
}

// Declare creates whatever is missing from t.
func (d *Declarer) Declare(t bus.Topology) error {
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
			if err := d.FindQueue(q.Name); err != nil {
				return err
			}
			continue
		}
		d.adviseOnAckTimeout(q)
		if err := d.MakeQueue(q); err != nil {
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

// Declarer asks about exchanges and queues, by their full names. It opens a new
// channel whenever the broker closes one.
type Declarer struct {
	client *Client
	conn   *Connection
	ch     *Channel
	direct string // the exchange that reaches a queue by its name
	expiry int64  // of temporary queues
}

// Declarer returns one that works on conn. The caller closes it.
func (b *Client) Declarer(conn *Connection) *Declarer {
	return &Declarer{client: b, conn: conn, direct: b.Names.Direct(), expiry: b.expiry()}
}

// expiry is the x-expires argument of temporary queues.
func (b *Client) expiry() int64 { return max(b.settings.TemporaryExpiry.Milliseconds(), 1) }

func (d *Declarer) bind(queue string, to bus.Binding) error {
	return d.Ask("queue", queue, func(ch *Channel) error {
		return ch.QueueBind(queue, to.Pattern, to.Exchange, false, nil)
	})
}

// HandOver returns an open channel, which is then the caller's to close.
func (d *Declarer) HandOver() (*Channel, error) {
	ch := d.ch
	if d.ch = nil; ch == nil || ch.IsClosed() {
		return d.conn.OpenChannel()
	}
	return ch, nil
}

// Close closes its channel.
func (d *Declarer) Close() {
	if d.ch != nil {
		_ = d.ch.Close() // everything on it has been answered
	}
}

func (d *Declarer) exchange(e bus.Exchange) error {
	err := d.MakeExchange(e)
	// A user may be allowed to use an exchange that only others may configure.
	if o := Objection(err); o != nil && o.Code == amqp.AccessRefused {
		if d.FindExchange(e.Name) == nil {
			err = nil
		}
	}
	if err == nil {
		d.conn.exchanges.add(e.Name)
	}
	return err
}

// MakeExchange declares e.
func (d *Declarer) MakeExchange(e bus.Exchange) error {
	return d.Ask("exchange", e.Name, func(ch *Channel) error {
		return ch.ExchangeDeclare(e.Name, string(e.Kind), !e.Transient, e.AutoDelete, false, false, nil)
	})
}

// FindExchange fails unless the exchange exists.
func (d *Declarer) FindExchange(name string) error {
	return d.Ask("exchange", name, func(ch *Channel) error {
		return ch.ExchangeDeclarePassive(name, "", true, false, false, false, nil)
	})
}

// FindQueue fails with [bus.ErrNoRoute] if the queue is missing.
func (d *Declarer) FindQueue(name string) error {
	err := d.Ask("queue", name, func(ch *Channel) error {
		_, err := ch.QueueDeclarePassive(name, true, false, false, false, nil)
		return err
	})
	if o := Objection(err); o != nil && o.Code == amqp.NotFound {
		return fmt.Errorf("%w: there is no queue %q; start the service that declares it first", bus.ErrNoRoute, name)
	}
	return err
}

// RabbitMQ 4 deletes a message after 20 deliveries, unless its queue has a limit
// of its own. New queues get one that is out of reach. The first release gave
// them -1, which also lifts it, but sends some returned messages to the back.
const (
	deliveryLimit = "x-delivery-limit"
	outOfReach    = math.MaxInt32
	noLimit       = -1
)

// MakeQueue declares q, without its bindings.
func (d *Declarer) MakeQueue(q bus.Queue) error {
	args := d.arguments(q)
	declare := func(ch *Channel) error {
		_, err := ch.QueueDeclare(q.Name, !q.AutoDelete, q.AutoDelete, false, false, args)
		return err
	}
	if q.AutoDelete {
		return d.makeTransient(q.Name, declare)
	}
	ask := func() error { return d.askWithAnyAckTimeout(q.Name, args, declare) }
	if q.Kind != bus.Quorum {
		return ask()
	}
	args[deliveryLimit] = int64(outOfReach)
	if d.conn.unlimited.has(q.Name) {
		args[deliveryLimit] = int64(noLimit)
	}
	err := ask()
	conflict, _ := errors.AsType[*bus.ConflictError](err)
	switch {
	case conflict == nil || conflict.Argument != deliveryLimit:
		return err
	case conflict.Have == strconv.Itoa(noLimit):
		d.conn.unlimited.add(q.Name)
		args[deliveryLimit] = int64(noLimit)
	case conflict.Have == strconv.Itoa(outOfReach):
		d.conn.unlimited.forget()
		args[deliveryLimit] = int64(outOfReach)
	default:
		return d.conflictOfKind(q, conflict)
	}
	return ask()
}

// conflictOfKind looks behind a conflict over the delivery limit. The broker
// names only the first difference, and the queue's type is the more telling one.
func (d *Declarer) conflictOfKind(q bus.Queue, first *bus.ConflictError) error {
	err := d.Ask("queue", q.Name, func(ch *Channel) error {
		_, err := ch.QueueDeclare(q.Name, true, false, false, false, d.arguments(q))
		return err
	})
	if other := (*bus.ConflictError)(nil); errors.As(err, &other) && other.Argument != deliveryLimit && other.Argument != consumerTimeout {
		return other
	}
	return first
}

func (d *Declarer) arguments(q bus.Queue) amqp.Table {
	args := amqp.Table{"x-queue-type": string(q.Kind)}
	if q.AckTimeout > 0 {
		args[consumerTimeout] = max(q.AckTimeout, roomyAckTimeout).Milliseconds()
	}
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

// Ask makes one request about an exchange or queue, and explains the broker's objection.
func (d *Declarer) Ask(kind, name string, request func(*Channel) error) (err error) {
	if d.ch == nil || d.ch.IsClosed() {
		if d.ch, err = d.conn.OpenChannel(); err != nil {
			return fmt.Errorf("declare %s %q: %w", kind, name, err)
		}
	}
	if err = request(d.ch); err == nil {
		return nil
	}
	o := Objection(err)
	if o == nil {
		return fmt.Errorf("declare %s %q: %w", kind, name, err)
	}
	if conflict := parseConflict(kind, name, o.Reason); conflict != nil {
		return conflict
	}
	return fmt.Errorf("declare %s %q: %w", kind, name, Refused(o))
}
