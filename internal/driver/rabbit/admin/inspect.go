package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
)

// Finding is what the broker says of one exchange or queue.
type Finding struct {
	Kind   string // "exchange" or "queue"
	Name   string // with the prefix
	Exists bool
	// Err is a [*bus.ConflictError], or matches [bus.ErrNoRoute] for a missing
	// queue that someone else declares, or [bus.ErrRefused] if the broker would not say.
	Err error
}

// Inspect compares t, and the exchanges that the settings call for, with the
// broker. It declares only what it has just seen to exist, since that is the
// one way to compare arguments, and it binds nothing.
func (a *Admin) Inspect(ctx context.Context, t bus.Topology) ([]Finding, error) {
	full, err := a.client.Names.Topology(t)
	if err != nil {
		return nil, err
	}
	exchanges := a.client.OwnExchanges()
	for _, e := range full.Exchanges {
		if !slices.Contains(exchanges, e) {
			exchanges = append(exchanges, e)
		}
	}
	var findings []Finding
	err = a.withoutDeclaring(ctx, func(d *transport.Declarer) error {
		for _, e := range exchanges {
			f, err := examine("exchange", e.Name, d.FindExchange(e.Name), func() error { return d.MakeExchange(e) })
			if err != nil {
				return err
			}
			findings = append(findings, f)
		}
		for _, q := range full.Queues {
			f, err := examineQueue(d, q)
			if err != nil {
				return err
			}
			findings = append(findings, f)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return findings, nil
}

func examineQueue(d *transport.Declarer, q bus.Queue) (Finding, error) {
	found := d.FindQueue(q.Name)
	switch {
	case !q.Existing:
		return examine("queue", q.Name, found, func() error { return d.MakeQueue(q) })
	case isMissing(found):
		return Finding{Kind: "queue", Name: q.Name, Err: found}, nil
	}
	return examine("queue", q.Name, found, func() error { return nil })
}

// examine takes the outcome of a passive declare. Its error is an outage.
func examine(kind, name string, found error, compare func() error) (Finding, error) {
	f := Finding{Kind: kind, Name: name, Exists: found == nil}
	if f.Exists {
		f.Err = compare()
	} else if !isMissing(found) {
		f.Err = found
	}
	if f.Err != nil && transport.Objection(f.Err) == nil && !errors.As(f.Err, new(*bus.ConflictError)) {
		return f, f.Err
	}
	return f, nil
}

func isMissing(err error) bool {
	o := transport.Objection(err)
	return errors.Is(err, bus.ErrNoRoute) || o != nil && o.Code == amqp.NotFound
}

// Unbind removes a binding, and fails with [bus.ErrNoRoute] if its queue or
// exchange is missing. The broker does not say whether there was such a binding.
func (a *Admin) Unbind(ctx context.Context, queue string, from bus.Binding) error {
	if queue == "" || from.Exchange == "" {
		return fmt.Errorf("%w: a binding has a queue and an exchange; name both", bus.ErrRefused)
	}
	full, err := a.client.Names.Topology(bus.Topology{
		Exchanges: []bus.Exchange{{Name: from.Exchange}},
		Queues:    []bus.Queue{{Name: queue, Bindings: []bus.Binding{from}}},
	})
	if err != nil {
		return err
	}
	queue, from = full.Queues[0].Name, full.Queues[0].Bindings[0]
	return a.withoutDeclaring(ctx, func(d *transport.Declarer) error {
		// The broker says yes for misspelt names too. A refusal to look is left to the unbinding.
		if isMissing(d.FindQueue(queue)) {
			return absence{"queue", queue}
		}
		if isMissing(d.FindExchange(from.Exchange)) {
			return absence{"exchange", from.Exchange}
		}
		var err error
		if asking := d.Ask("queue", queue, func(ch *transport.Channel) error {
			err = ch.QueueUnbind(queue, from.Pattern, from.Exchange, nil)
			return nil // it is explained below
		}); asking != nil {
			return asking
		}
		if transport.Objection(err) != nil {
			return fmt.Errorf("unbind queue %q: %w: %w", queue, bus.ErrRefused, err)
		}
		return err
	})
}

type absence struct{ kind, name string }

func (a absence) Error() string {
	return fmt.Sprintf("there is no %s %q; check the name, the prefix and the vhost", a.kind, a.name)
}

func (absence) Unwrap() error { return bus.ErrNoRoute }

func (a *Admin) withoutDeclaring(ctx context.Context, f func(*transport.Declarer) error) error {
	conn, err := a.client.Inspecting(ctx)
	if err != nil {
		return err
	}
	return a.client.Await(ctx, func() error {
		d := a.client.Declarer(conn)
		defer d.Close()
		return f(d)
	})
}
