package publisher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/topic"
)

// Publish returns nil once the broker has stored each message in every queue
// that is bound to its topic, or in its work queue. Several messages share one wait, and keep their
// order. If one of them cannot be encoded, none is sent.
//
// An event that no queue is bound to is no error; the first of each name is logged.
// With [After] or [At], nil means that the outbox has stored the messages.
func (p *Publisher) Publish(ctx context.Context, msgs ...Message) error {
	if len(msgs) == 0 {
		return nil
	}
	stamp, err := p.stamp(len(msgs))
	if err != nil {
		return fmt.Errorf("publish %T: %w", msgs[0], err)
	}
	correlationID := p.inherited(ctx)
	out := make([]bus.Message, len(msgs))
	for i, msg := range msgs {
		if err := p.address(&out[i], msg, stamp); err != nil {
			return fmt.Errorf("publish %T: %w", msg, err)
		}
		out[i].CorrelationID = cmp.Or(correlationID, out[i].ID)
	}
	ctx, cancel := p.withTimeout(ctx)
	defer cancel()
	if len(p.middleware) > 0 {
		return through(ctx, p.middleware, out, func(ctx context.Context) error { return p.store(ctx, msgs, out, stamp) })
	}
	return p.store(ctx, msgs, out, stamp)
}

func (p *Publisher) store(ctx context.Context, msgs []Message, out []bus.Message, stamp time.Time) error {
	if p.due != nil {
		slot := delivery.Slot{Due: stamp, ID: p.scheduleID}
		if err := p.schedule(ctx).Add(ctx, out, p.tasksAmong(msgs), slot); err != nil {
			return fmt.Errorf("schedule %s: %w", out[0].Name, fromBus(err))
		}
		return nil
	}
	if sink := delivery.SinkFor(ctx, p.bus); sink != nil {
		return sink.Store(ctx, out, p.tasksAmong(msgs))
	}
	err := p.bus.Publish(ctx, out...)
	if err == nil {
		return nil
	}
	if unrouted, ok := errors.AsType[*bus.UnroutedError](err); ok {
		return p.reportUnrouted(ctx, msgs, out, unrouted.Indexes)
	}
	if len(out) > 1 {
		return fmt.Errorf("publish %s and %d more: %w", out[0].Name, len(out)-1, fromBus(err))
	}
	return fmt.Errorf("publish %s: %w", out[0].Name, fromBus(err))
}

func (p *Publisher) address(out *bus.Message, msg Message, now time.Time) error {
	t, err := p.encode(out, msg, now)
	if err != nil {
		return err
	}
	if t.Kind == contract.Task {
		return p.addressWork(out, t)
	}
	queue := cmp.Or(p.queue, t.Queue)
	key := p.topic
	if key == "" {
		key = t.Key(msg)
	}
	if p.queue != "" || queue != "" && p.exchange == "" {
		out.RoutingKey = queue
		if key != "" {
			out.Headers[bus.HeaderRoutingKey] = key
		}
		return nil
	}
	own := p.settings.Exchange
	out.Exchange, out.RoutingKey = cmp.Or(p.exchange, t.Exchange, own.Name), key
	switch {
	case p.topic != "":
	case t.Keyed:
		if err := topic.CheckKey(key); err != nil {
			return fmt.Errorf("its RoutingKey method: %w", err)
		}
	case key == "" && out.Exchange == own.Name && own.Kind != bus.Fanout: // another exchange may be a fanout
		return errors.New("it has no topic; tag its DomainEvent with topic:\"…\", or give it a RoutingKey() string method")
	}
	return nil
}

// addressWork addresses a task or command: to its queue, or through an exchange that was asked for.
func (p *Publisher) addressWork(out *bus.Message, t *codec.Message) error {
	out.RoutingKey = cmp.Or(p.queue, t.Queue)
	if exchange := cmp.Or(p.exchange, t.Exchange); exchange != "" && p.queue == "" {
		out.Exchange, out.RoutingKey = exchange, cmp.Or(p.topic, t.Topic, t.Queue)
	} else if out.RoutingKey == "" {
		return errors.New("it has no queue; tag its embed with queue:\"…\", or use publisher.Queue")
	}
	return nil
}

// reportUnrouted logs the events that nobody subscribes to, and fails for any other message.
func (p *Publisher) reportUnrouted(ctx context.Context, msgs []Message, sent []bus.Message, unrouted []int) error {
	var err error
	for _, i := range unrouted {
		m := &sent[i]
		if m.Exchange == "" || p.isTask(msgs[i]) {
			if err == nil {
				err = fmt.Errorf("publish %s: %w", m.Name, p.noRoute(m))
			}
		} else if _, logged := p.unheard.LoadOrStore(m.Name, true); !logged {
			p.log.WarnContext(ctx, "no queue is bound to this event's topic, so it was dropped; later ones of this name are not logged",
				"message", m.Name, "key", m.RoutingKey, "exchange", m.Exchange)
		}
	}
	return err
}

func (p *Publisher) tasksAmong(msgs []Message) func(index int) bool {
	return func(i int) bool { return p.isTask(msgs[i]) }
}

func (p *Publisher) isTask(msg Message) bool {
	t, _ := p.bodies.Message(reflect.TypeOf(msg)) // encode has checked it
	return t.Kind == contract.Task
}

func (p *Publisher) noRoute(m *bus.Message) error {
	if m.Exchange != "" {
		return fmt.Errorf("%w: none is bound to key %q on exchange %q; declare a binding", ErrNoRoute, m.RoutingKey, m.Exchange)
	}
	fault := "does not exist"
	if p.settings.Prefix != "" {
		fault += fmt.Sprintf(" under the prefix %q, or was not declared by nijn", p.settings.Prefix)
	}
	return fmt.Errorf("%w: queue %q %s; check the name, and start the service that declares it", ErrNoRoute, m.RoutingKey, fault)
}
