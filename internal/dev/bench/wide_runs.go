package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

// events publishes a backlog, then handles it.
type events struct {
	profile   profile
	listeners func(size int, handle func(order)) []listener.Definition
	event     func(size int) func(order) publisher.Message
	// publishers, if set, is how many goroutines publish one event in each call, as a timed phase.
	publishers int
	// instances, if set, is how many hosts listen before the events are published.
	instances int
	wait      time.Duration // in the handler
	// fromStart starts the clock with the host, for work that comes before the first event counts as handled.
	fromStart bool
}

func (e events) run(r rig) (phases []phase) {
	builder := r.builders(e.profile)
	var count func(order) // set before any event can arrive
	handle := func(o order) { time.Sleep(e.wait); count(o) }
	var hosts []*host.MicroserviceHost
	for range max(e.instances, 1) {
		hosts = append(hosts, r.keep(builder().AddListeners(e.listeners(r.size, handle)...).CreateHost()))
	}
	r.must(hosts[0].RegisterListeners(r.Context()))
	sender, event, orders := r.keep(builder().Start()).Publisher(), e.event(r.size), newOrders(r.messages)
	publish := func(workers, batch int) error {
		_, err := r.trial(workers, batch).share(r.Context(), orders, publishAs(sender, event))
		return err
	}
	switch {
	case e.publishers > 0:
		phases = append(phases, r.time("publish", func() error { return publish(e.publishers, 1) }))
	case e.instances == 0:
		r.must(publish(2, 500))
	}
	return append(phases, r.watch("consume", func() (sample, error) {
		began := startMeter()
		s, err := r.trial(1, 1).timeHandlers(r.Context(), func(handle func(order)) (err error) {
			count = handle
			for _, h := range hosts {
				err = errors.Join(err, h.StartListening(r.Context()))
			}
			if err == nil && e.instances > 0 {
				err = publish(1, 500)
			}
			return err
		})
		if e.fromStart {
			s = began.stop(r.messages)
		}
		return s, err
	}))
}

func publishAs(p *publisher.Publisher, event func(order) publisher.Message) call {
	return func(ctx context.Context, orders []order) error {
		batch := make([]publisher.Message, len(orders))
		for i, o := range orders {
			batch[i] = event(o)
		}
		return p.Publish(ctx, batch...)
	}
}

// commands has callers wait for an echo of each command, or for an error with its id.
type commands struct {
	profile profile
	callers int
	padding int
	refused bool
}

func (c commands) run(r rig) []phase {
	builder := r.builders(c.profile)
	r.keep(builder().AddListeners(listener.OfFunc(func() *quoting { return &quoting{refuse: c.refused} })).Start())
	sender, padding := r.keep(builder().Start()).Publisher(), strings.Repeat("x", c.padding)
	return []phase{r.watch("send", func() (sample, error) {
		return r.trial(c.callers, 1).timeCalls(r.Context(), func(ctx context.Context, orders []order) error {
			o := orders[0]
			if c.padding > 0 {
				o.Note = padding
			}
			reply, err := publisher.Send(ctx, sender, priceOrder{order: o})
			if refusal, ok := errors.AsType[*outOfStock](err); ok && c.refused {
				reply.ID, err = refusal.ID, nil
			}
			if err == nil && reply.ID != o.ID {
				return fmt.Errorf("command %d got the reply to %d", o.ID, reply.ID)
			}
			return err
		})
	})}
}

// startUp starts a host whose listeners each have a queue, first on an empty vhost and then again.
func startUp(r rig) (phases []phase) {
	builder := r.builders(nil)
	r.messages = 1
	for _, name := range []string{"first start", "restart"} {
		var h *host.MicroserviceHost
		phases = append(phases, r.time(name, func() (err error) {
			h, err = builder().AddListeners(starters[:r.size]...).Start()
			return err
		}))
		r.must(errors.Join(h.Health(), h.Close()))
	}
	return phases
}

// inMemory starts a host on a new test bus, has it handle the orders, and closes it.
func inMemory(ctx context.Context, orders []order, handled *tally) error {
	b := testbus.New()
	h, err := hostbuilder.New().WithBus(b).WithLogger(unread).AddListeners(counting[plainListener](handled.add)).Start()
	if err != nil {
		return err
	}
	for i := 0; i < len(orders) && err == nil; i++ {
		err = h.Publisher().Publish(ctx, orderPlaced{order: orders[i]})
	}
	return errors.Join(err, b.Wait(ctx), h.Close())
}

func testbusHosts(r rig) []phase {
	orders, handled := newOrders(r.messages), newTally(r.messages)
	return []phase{r.time("start, handle, close", func() error {
		for i := range orders {
			if err := inMemory(r.Context(), orders[i:i+1], handled); err != nil {
				return err
			}
		}
		return handled.check()
	})}
}

func testbusEvents(r rig) []phase {
	orders, handled := newOrders(r.messages), newTally(r.messages)
	return []phase{r.time("publish and handle", func() error {
		return errors.Join(inMemory(r.Context(), orders, handled), handled.check())
	})}
}
