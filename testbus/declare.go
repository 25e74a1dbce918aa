package testbus

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/nijn/nijn/bus"
)

// Declare implements [bus.Bus].
func (b *Bus) Declare(ctx context.Context, t bus.Topology) error {
	full, err := b.names.Topology(t)
	if err != nil {
		return err
	}
	return b.connected(ctx, func() error { return b.declare(full) })
}

// declare takes full names.
func (b *Bus) declare(t bus.Topology) error {
	br := b.broker
	for _, e := range t.Exchanges {
		if err := br.declareExchange(e); err != nil {
			return err
		}
	}
	for _, q := range t.Queues {
		var expiry time.Duration
		if q.Temporary {
			expiry = b.settings.TemporaryExpiry
		}
		if err := br.declareQueue(q, expiry); err != nil {
			return err
		}
	}
	return nil
}

func (br *broker) declareExchange(want bus.Exchange) error {
	if have, ok := br.exchanges[want.Name]; ok {
		return conflict("exchange", want.Name, "type", string(have.kind), string(want.Kind))
	}
	if want.Name == "" || want.Kind != bus.Topic && want.Kind != bus.Direct && want.Kind != bus.Fanout {
		return fmt.Errorf("%w: exchange %q of kind %q; give it a name, and the kind topic, direct or fanout",
			bus.ErrRefused, want.Name, want.Kind)
	}
	br.exchanges[want.Name] = &exchange{kind: want.Kind}
	return nil
}

func (br *broker) declareQueue(want bus.Queue, expiry time.Duration) error {
	q := br.queue(want.Name)
	if q.declared {
		for _, arg := range [...]struct{ name, have, want string }{
			{"x-queue-type", string(q.kind), string(want.Kind)},
			{"x-single-active-consumer", flagText(q.ordered), flagText(want.Ordered)},
			{"x-expires", ttlText(q.expiry), ttlText(expiry)},
			{"x-message-ttl", ttlText(q.delay), ttlText(want.Delay)},
			{"x-dead-letter-routing-key", q.target, want.Target},
		} {
			if err := conflict("queue", want.Name, arg.name, arg.have, arg.want); err != nil {
				return err
			}
		}
	} else {
		q.declared, q.kind, q.delay, q.target = true, want.Kind, want.Delay, want.Target
		q.ordered, q.expiry = want.Ordered, expiry
		if q.delay > 0 {
			for i, e := range q.ready {
				q.ready[i].ends = q.due(e)
			}
			q.schedule()
		}
	}
	q.renewLease()
	for _, binding := range want.Bindings {
		e, err := br.exchange(binding.Exchange)
		if err != nil {
			return fmt.Errorf("bind queue %q: %w", want.Name, err)
		}
		e.bind(q, binding.Pattern)
	}
	return nil
}

// conflict returns nil if have and want agree.
func conflict(kind, name, argument, have, want string) error {
	if have == want {
		return nil
	}
	return &bus.ConflictError{Kind: kind, Name: name, Argument: argument, Have: have, Want: want}
}

func flagText(set bool) string {
	if set {
		return "true"
	}
	return "none"
}

func ttlText(delay time.Duration) string {
	if delay == 0 {
		return "none"
	}
	return strconv.FormatInt(delay.Milliseconds(), 10)
}
