package bustest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nijn/nijn/bus"
)

var storedPromises = []promise{
	{"StoredCalls", "a request that is not Transient is stored, and its call gets its own reply like any other", func(r *rig) {
		q, ids := quorum("q"), numbers(20)
		c := r.subscribe(len(ids), 0, q)
		var results []<-chan outcome
		var requests []*bus.Delivery
		for i, id := range ids {
			m := request(q, id)
			m.Transient = i%2 == 0
			results = append(results, startCall(r.ctx, r.bus, m))
			requests = append(requests, r.next(c))
			equal(r, "Transient", requests[i].Transient, m.Transient)
		}
		for _, d := range slices.Backward(requests) {
			r.answer(d, d.ID)
		}
		for i, id := range ids {
			r.answered(results[i], id)
		}
	}},
	{"StoredWithNoRoute", "a stored request that reaches no queue fails with ErrNoRoute, and is not pending", func(r *rig) {
		_, err := r.bus.Call(r.ctx, stored(classic("absent"), "1"))
		r.is("Call", err, bus.ErrNoRoute)
		equal(r, "pending", errors.Is(err, bus.ErrPending), false)
	}},
	{"Pending", "a call that ends with no reply matches ErrPending only if its request is stored", func(r *rig) {
		q := classic("q")
		r.declare(q)
		ctx, cancel := context.WithTimeout(r.ctx, time.Second)
		defer cancel()
		transient := startCall(ctx, r.bus, request(q, "transient"))
		_, err := r.bus.Call(ctx, stored(q, "stored"))
		r.is("the stored Call", err, context.DeadlineExceeded)
		r.is("the stored Call", err, bus.ErrPending)
		equal(r, "the transient Call is pending", errors.Is(r.outcome(transient).err, bus.ErrPending), false)
		equal(r, "the requests", sorted(r.rest(r.consume(q), q)), []string{"stored", "transient"})
	}},
	{"PendingAtClose", "a stored call that Close ends also matches ErrPending", func(r *rig) {
		q := classic("q")
		c, caller := r.consume(q), r.dial(bus.Settings{})
		result := startCall(r.ctx, caller, stored(q, "1"))
		r.next(c)
		// A queue confirms in order, so the second call's end shows that the first is confirmed.
		second := startCall(r.ctx, caller, stored(q, "2"))
		r.answer(r.next(c), "answer")
		r.answered(second, "answer")
		r.ok("Close", caller.Close())
		err := r.outcome(result).err
		r.is("Call", err, bus.ErrClosed)
		r.is("Call", err, bus.ErrPending)
	}},
}

func stored(q bus.Queue, id string) bus.Message {
	m := request(q, id)
	m.Transient = false
	return m
}
