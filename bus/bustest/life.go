package bustest

import (
	"context"
	"time"

	"github.com/nijn/nijn/bus"
)

var lifePromises = []promise{
	{"Settings", "Settings returns the bus's settings, with defaults filled in", func(r *rig) {
		clock := r.bus.Settings().Clock // a driver may have its own
		equal(r, "default settings", r.bus.Settings(), bus.Settings{Prefix: r.prefix, Clock: clock}.WithDefaults())
		s := bus.Settings{Exchange: bus.Exchange{Name: "own"}, CommandTimeout: time.Minute}
		got := r.dial(s).Settings()
		s.Prefix, s.Clock = r.prefix, clock
		equal(r, "given settings", got, s.WithDefaults())
	}},
	{"Connect", "Connect returns once the bus can publish and its exchange exists", func(r *rig) {
		own := r.dial(bus.Settings{Exchange: bus.Exchange{Name: "own", Kind: bus.Fanout}})
		r.ok("Connect", own.Connect(r.ctx))
		r.ok("Connect again", own.Connect(r.ctx))
		r.ok("Health", own.Health())
		r.is("Publish to that exchange", r.bus.Publish(r.ctx, bus.Message{Exchange: "own"}), bus.ErrNoRoute)
	}},
	{"ConnectIsOptional", "the other methods connect by themselves", func(r *rig) {
		r.is("Publish", r.dial(bus.Settings{}).Publish(r.ctx, event("a")), bus.ErrNoRoute)
		_, err := r.dial(bus.Settings{}).Call(r.ctx, request(classic("absent"), "1"))
		r.is("Call", err, bus.ErrNoRoute)
		r.ok("Reply", r.dial(bus.Settings{}).Reply(r.ctx, "absent", bus.Message{}))
	}},
	{"BindWithoutConnect", "the other methods connect by themselves, so the bus's exchange exists for them", func(r *rig) {
		r.ok("Declare", r.bus.Declare(r.ctx, subscription(classic("declared", "a")).Topology))
		q := classic("consumed")
		q.Bindings = []bus.Binding{{Exchange: "own", Pattern: "a"}}
		_, err := r.dial(bus.Settings{Exchange: bus.Exchange{Name: "own"}}).Consume(r.ctx, subscription(q))
		r.ok("Consume", err)
	}},
	{"EndedContext", "every method returns soon after its context ends, with an error that matches the context's", func(r *rig) {
		ctx, cancel := context.WithCancel(r.ctx)
		cancel()
		for method, err := range callEach(ctx, r.bus) {
			r.is(method, err, context.Canceled)
		}
		r.ok("Connect with a live context", r.bus.Connect(r.ctx))
	}},
	{"Closed", "after Close, calls fail with ErrClosed and Health is not nil; closing twice is harmless", func(r *rig) {
		r.connect()
		for _, b := range []bus.Bus{r.bus, r.dial(bus.Settings{})} {
			r.ok("Close", b.Close())
			r.ok("Close again", b.Close())
			for method, err := range callEach(r.ctx, b) {
				r.is(method, err, bus.ErrClosed)
			}
			equal(r, "Health is nil", b.Health() == nil, false)
		}
	}},
	{"CloseEndsConsumers", "Close ends the bus's consumers, and what they had not settled is delivered again", func(r *rig) {
		q := classic("q")
		c := r.consume(q)
		r.publish(to(q, "1")...)
		r.hold(c, "1")
		r.ok("Close", r.bus.Close())
		r.drain(c)
		equal(r, "the consumer's Health is nil", c.Health() == nil, false)
		r.bus = r.dial(bus.Settings{})
		r.holds(q, "1")
	}},
	{"CloseEndsCalls", "Close ends the bus's waiting calls", func(r *rig) {
		q := classic("q")
		c, caller := r.consume(q), r.dial(bus.Settings{})
		result := startCall(r.ctx, caller, request(q, "1"))
		r.next(c).Ack()
		r.ok("Close", caller.Close())
		r.is("the waiting Call", r.outcome(result).err, bus.ErrClosed)
	}},
}

// callEach calls every method that takes a context, and returns the errors by method.
func callEach(ctx context.Context, b bus.Bus) map[string]error {
	q := classic("q")
	_, consumeErr := b.Consume(ctx, subscription(q))
	_, callErr := b.Call(ctx, request(q, "1"))
	return map[string]error{
		"Consume": consumeErr,
		"Call":    callErr,
		"Connect": b.Connect(ctx),
		"Declare": b.Declare(ctx, subscription(q).Topology),
		"Publish": b.Publish(ctx, event("a")),
		"Reply":   b.Reply(ctx, q.Name, bus.Message{}),
	}
}
