package bustest

import (
	"context"
	"slices"
	"time"

	"github.com/nijn/nijn/bus"
)

var callPromises = []promise{
	{"Call", "Call sends the request with a ReplyTo of the driver's choosing, and returns the reply", func(r *rig) {
		c, m := r.consume(classic("q", "a")), fullMessage("a")
		result := startCall(r.ctx, r.dial(bus.Settings{}), m)
		d := r.next(c)
		if d.ReplyTo == "" || d.ReplyTo == m.ReplyTo {
			r.fail("the request's ReplyTo is %q", d.ReplyTo)
		}
		m.ReplyTo = d.ReplyTo
		r.same(d.Message, m)
		want := bus.Message{CorrelationID: m.CorrelationID, Name: "Reply", ContentType: "text/plain",
			Transient: true, Headers: bus.Headers{"h": int64(1)}, Body: []byte("answer")}
		r.ok("Reply", r.bus.Reply(r.ctx, d.ReplyTo, want))
		got := r.outcome(result)
		r.ok("Call", got.err)
		want.Exchange, want.RoutingKey = got.reply.Exchange, got.reply.RoutingKey
		r.same(got.reply, want)
	}},
	{"ConcurrentCalls", "each call gets the reply that has its CorrelationID, in whatever order they come", func(r *rig) {
		q, ids := classic("q"), numbers(50)
		c := r.subscribe(len(ids), 0, q)
		callers := []bus.Bus{r.bus, r.dial(bus.Settings{})}
		var results []<-chan outcome
		var requests []*bus.Delivery
		for i, id := range ids {
			results = append(results, startCall(r.ctx, callers[i%2], request(q, id)))
		}
		for range ids {
			requests = append(requests, r.next(c))
		}
		for _, d := range slices.Backward(requests) {
			r.answer(d, d.ID)
		}
		for i, id := range ids {
			r.answered(results[i], id)
		}
	}},
	{"StrayReplies", "a reply with another CorrelationID, or a second reply, is dropped", func(r *rig) {
		q := classic("q")
		c := r.consume(q)
		for _, id := range []string{"1", "2"} {
			result := startCall(r.ctx, r.bus, request(q, id))
			d := r.next(c)
			r.ok("Reply", r.bus.Reply(r.ctx, d.ReplyTo, bus.Message{CorrelationID: "other"}))
			r.answer(d, id)
			r.answered(result, id)
			r.answer(d, "again")
		}
	}},
	{"CallWithNoRoute", "a request that reaches no queue fails at once with ErrNoRoute, and other calls go on", func(r *rig) {
		q := classic("q")
		c := r.consume(q)
		result := startCall(r.ctx, r.bus, request(q, "1"))
		d := r.next(c)
		_, err := r.bus.Call(r.ctx, request(classic("absent"), "2"))
		r.is("Call", err, bus.ErrNoRoute)
		r.answer(d, "answer")
		r.answered(result, "answer")
	}},
	{"LateReply", "a call ends with its context, and a reply that comes after that is dropped", func(r *rig) {
		q := classic("q")
		c := r.consume(q)
		ctx, cancel := context.WithCancel(r.ctx)
		defer cancel()
		result := startCall(ctx, r.bus, request(q, "1"))
		abandoned := r.next(c)
		cancel()
		r.is("Call", r.outcome(result).err, context.Canceled)
		result = startCall(r.ctx, r.bus, request(q, "2"))
		r.answer(abandoned, "late")
		r.answer(r.next(c), "in time")
		r.answered(result, "in time")
	}},
	{"CallDeadline", "a call ends at its deadline, with an error that matches the context's", func(r *rig) {
		q := classic("q")
		r.declare(q)
		ctx, cancel := context.WithTimeout(r.ctx, 50*time.Millisecond)
		defer cancel()
		r.is("Call with a deadline", r.outcome(startCall(ctx, r.bus, request(q, "1"))).err, context.DeadlineExceeded)
	}},
	{"CommandTimeout", "CommandTimeout bounds a call that has no other deadline", func(r *rig) {
		q := classic("q")
		r.declare(q)
		hasty := r.dial(bus.Settings{CommandTimeout: 50 * time.Millisecond})
		// A timer, as the call must have no deadline. It fires before the default timeout would.
		ctx, cancel := context.WithCancel(context.WithoutCancel(r.ctx))
		defer cancel()
		defer time.AfterFunc(4*time.Second, cancel).Stop()
		result := startCall(ctx, hasty, request(q, "1"))
		r.is("Call with no deadline", r.outcome(result).err, context.DeadlineExceeded)
	}},
	{"CallerGone", "Reply is no error if the caller has gone", func(r *rig) {
		q := classic("q")
		c, caller := r.consume(q), r.dial(bus.Settings{})
		result := startCall(r.ctx, caller, request(q, "1"))
		d := r.next(c)
		r.ok("Close", caller.Close())
		r.outcome(result)
		r.answer(d, "to nobody")
		r.ok("Reply to a missing queue", r.bus.Reply(r.ctx, "absent", bus.Message{}))
		r.holds(classic("other"))
	}},
	{"ReplyToQueue", "Reply sends to the address in ReplyTo, which for other clients is a queue's name", func(r *rig) {
		q := classic("answers")
		r.declare(q)
		r.ok("Reply", r.bus.Reply(r.ctx, q.Name, bus.Message{ID: "1"}))
		r.holds(q, "1")
	}},
}

type outcome struct {
	reply bus.Message
	err   error
}

func request(q bus.Queue, id string) bus.Message {
	return bus.Message{RoutingKey: q.Name, ID: id, CorrelationID: id, Transient: true}
}

func startCall(ctx context.Context, b bus.Bus, request bus.Message) <-chan outcome {
	result := make(chan outcome, 1)
	go func() {
		reply, err := b.Call(ctx, request)
		result <- outcome{reply, err}
	}()
	return result
}

func (r *rig) outcome(result <-chan outcome) outcome {
	r.t.Helper()
	o, _ := receive(r, "Call to return", result)
	return o
}

func (r *rig) answer(d *bus.Delivery, body string) {
	r.t.Helper()
	r.ok("Reply", r.bus.Reply(r.ctx, d.ReplyTo, bus.Message{CorrelationID: d.CorrelationID, Body: []byte(body)}))
}

func (r *rig) answered(result <-chan outcome, body string) {
	r.t.Helper()
	o := r.outcome(result)
	r.ok("Call", o.err)
	equal(r, "the reply", string(o.reply.Body), body)
}
