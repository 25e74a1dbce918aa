package testbus

import (
	"cmp"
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
		if q.Existing {
			if err := br.findQueue(q); err != nil {
				return err
			}
			continue
		}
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
		return cmp.Or(conflict("exchange", want.Name, "type", string(have.kind), string(want.Kind)),
			conflict("exchange", want.Name, "durable", strconv.FormatBool(!have.transient), strconv.FormatBool(!want.Transient)),
			conflict("exchange", want.Name, "auto_delete", strconv.FormatBool(have.autoDelete), strconv.FormatBool(want.AutoDelete)))
	}
	if want.Name == "" || want.Kind != bus.Topic && want.Kind != bus.Direct && want.Kind != bus.Fanout {
		return fmt.Errorf("%w: exchange %q of kind %q; give it a name, and the kind topic, direct or fanout",
			bus.ErrRefused, want.Name, want.Kind)
	}
	br.exchanges[want.Name] = &exchange{kind: want.Kind, transient: want.Transient, autoDelete: want.AutoDelete}
	return nil
}

func (br *broker) findQueue(want bus.Queue) error {
	q, ok := br.queues[want.Name]
	if !ok {
		return fmt.Errorf("%w: there is no queue %q; start the service that declares it", bus.ErrNoRoute, want.Name)
	}
	if !q.declared && want.Kind == bus.Stream {
		q.becomeStream()
	}
	return nil
}

func (br *broker) declareQueue(want bus.Queue, expiry time.Duration) error {
	q := br.queue(want.Name)
	if q.declared {
		for _, arg := range [...]struct{ name, have, want string }{
			// The broker names the first that differs, so never auto_delete, which goes with this one.
			{"durable", strconv.FormatBool(!q.autoDelete), strconv.FormatBool(!want.AutoDelete)},
			{"x-queue-type", string(q.kind), string(want.Kind)},
			{"x-single-active-consumer", flagText(q.ordered), flagText(want.Ordered)},
			{"x-expires", ttlText(q.expiry), ttlText(expiry)},
			{"x-message-ttl", ttlText(q.delay), ttlText(want.Delay)},
			{"x-dead-letter-routing-key", q.target, want.Target},
			{"x-max-age", amountText(int64(q.retention.MaxAge/time.Second), "s"), amountText(int64(want.Retention.MaxAge/time.Second), "s")},
			{"x-max-length-bytes", amountText(q.retention.MaxBytes, ""), amountText(want.Retention.MaxBytes, "")},
		} {
			if err := conflict("queue", want.Name, arg.name, arg.have, arg.want); err != nil {
				return err
			}
		}
	} else {
		q.declared, q.kind, q.delay, q.target = true, want.Kind, want.Delay, want.Target
		q.ordered, q.expiry, q.autoDelete, q.retention = want.Ordered, expiry, want.AutoDelete, want.Retention
		if q.kind == bus.Stream {
			q.becomeStream()
		}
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

func ttlText(delay time.Duration) string { return amountText(delay.Milliseconds(), "") }

func amountText(n int64, unit string) string {
	if n == 0 {
		return "none"
	}
	return strconv.FormatInt(n, 10) + unit
}
