package bustest

import (
	"bytes"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nijn/nijn/bus"
)

var publishPromises = []promise{
	{"Properties", "a message arrives as it was sent, with its Timestamp in whole seconds", func(r *rig) {
		for _, q := range []bus.Queue{classic("classic", "classic"), quorum("quorum", "quorum")} {
			c := r.consume(q)
			full, bare := fullMessage(q.Name), event(q.Name)
			r.publish(full)
			d := r.next(c)
			r.same(d.Message, full)
			equal(r, "Time", d.Time().UnixNano(), sentAt.UnixNano())
			equal(r, "Arrived is zero", d.Arrived.IsZero(), false)
			r.publish(bare)
			r.same(r.next(c).Message, bare)
		}
	}},
	{"HeaderTypes", "headers keep their types, except that an int arrives as an int64 and a time loses its fraction", func(r *rig) {
		kept := bus.Headers{
			"nil": nil, "bool": true, "string": "é\x00", "bytes": []byte{0, 255},
			"float32": float32(1.5), "float64": 0.1, "decimal": bus.Decimal{Scale: 2, Value: 314},
			"int8": int8(-8), "int16": int16(-16), "int32": int32(-32), "int64": int64(-1 << 62),
			"uint8": uint8(255), "uint16": uint16(1 << 15), "uint32": uint32(1 << 31),
		}
		nested := func(number any) bus.Headers {
			h := maps.Clone(kept)
			h["int"], h["list"] = number, []any{number, "a", bus.Headers{"int": number, "list": []any{number}}}
			return h
		}
		number := math.MaxInt
		c, m := r.consume(classic("q", "a")), event("a")
		m.Headers = nested(number)
		m.Headers["time"] = sentAt
		r.publish(m)
		got := own(r.next(c).Headers)
		when, _ := got["time"].(time.Time)
		equal(r, "the time header", when.UTC(), sentAt.Truncate(time.Second).UTC())
		delete(got, "time")
		equal(r, "the headers", got, nested(int64(number)))
	}},
	{"LargeBody", "a body of MaxBody bytes is sent whole", func(r *rig) {
		c, m := r.consume(classic("q", "a")), event("a")
		m.Body = bytes.Repeat([]byte("0123456"), 150_000)
		r.ok("Publish", r.dial(bus.Settings{MaxBody: len(m.Body)}).Publish(r.ctx, m))
		equal(r, "the body is intact", bytes.Equal(r.next(c).Body, m.Body), true)
	}},
	{"Unrouted", "an UnroutedError lists, in order, the messages that reached no queue; the others are stored", func(r *rig) {
		q := classic("q", "a")
		r.declare(q)
		// Ids need not be unique, or be there at all.
		lost := event("b")
		lost.ID = "a"
		err := r.bus.Publish(r.ctx, lost, event("a"), bus.Message{RoutingKey: "absent"}, event("a"), lost)
		r.is("Publish", err, bus.ErrNoRoute)
		equal(r, "Indexes", errorAs[*bus.UnroutedError](r, "Publish", err).Indexes, []int{0, 2, 4})
		r.holds(q, "a", "a")
	}},
	{"MissingExchange", "a missing exchange gives ErrRefused, which names it; nothing is sent, and other senders are undisturbed", func(r *rig) {
		q, commands, ids := quorum("q"), classic("commands"), numbers(500)
		r.declare(q)
		c := r.consume(commands)
		waiting := startCall(r.ctx, r.bus, request(commands, "waiting"))
		command := r.next(c)
		published := make(chan error, 1)
		go func() { published <- r.bus.Publish(r.ctx, to(q, ids...)...) }()
		for i := range 10 {
			lost := bus.Message{Exchange: "absent", CorrelationID: "lost", Transient: i%2 == 0}
			_, callErr := r.bus.Call(r.ctx, lost)
			for _, err := range []error{callErr, r.bus.Publish(r.ctx, append(to(q, "in a bad batch"), lost)...)} {
				r.is("sending to a missing exchange", err, bus.ErrRefused)
				equal(r, "the exchange is named in: "+err.Error(), strings.Contains(err.Error(), r.full("absent")), true)
			}
		}
		err, _ := receive(r, "Publish to return", published)
		r.ok("a good Publish", err)
		r.answer(command, "answer")
		r.answered(waiting, "answer")
		r.holds(q, ids...)

		r.ok("Declare", r.dial(bus.Settings{}).Declare(r.ctx, bus.Topology{Exchanges: []bus.Exchange{{Name: "absent", Kind: bus.Direct}}}))
		r.is("Publish once it exists", r.bus.Publish(r.ctx, bus.Message{Exchange: "absent"}), bus.ErrNoRoute)
	}},
	{"StoredOnReturn", "Publish returns nil once every message is stored, and needs no deadline", func(r *rig) {
		q, sender := quorum("q"), r.dial(bus.Settings{})
		r.declare(q)
		r.ok("Publish of nothing", sender.Publish(r.ctx))
		r.ok("Publish", sender.Publish(context.WithoutCancel(r.ctx), to(q, numbers(1000)...)...))
		r.ok("Close", sender.Close())
		equal(r, "the messages ahead of a later one", r.rest(r.consume(q), q), numbers(1000))
	}},
	{"KeepsNoReference", "the driver keeps no reference to messages after Publish returns, and leaves them unchanged", func(r *rig) {
		build := func() bus.Message {
			return bus.Message{RoutingKey: "q", Body: []byte("body"), Headers: bus.Headers{"list": []any{[]byte("item")}}}
		}
		r.declare(classic("q"))
		msgs := []bus.Message{build()}
		r.publish(msgs...)
		equal(r, "the sender's message", msgs[0], build())
		clear(msgs[0].Body)
		if list, ok := msgs[0].Headers["list"].([]any); ok {
			clear(list)
		}
		clear(msgs[0].Headers)
		clear(msgs)
		r.same(r.next(r.consume(classic("q"))).Message, build())
	}},
	{"ConcurrentPublish", "Publish is safe for concurrent use, and each caller learns the fate of its own messages", func(r *rig) {
		q, ids := classic("q"), numbers(200)
		r.declare(q)
		errs := make([]error, len(ids))
		var wg sync.WaitGroup
		for i, id := range ids {
			wg.Go(func() {
				errs[i] = r.bus.Publish(r.ctx, slices.Concat(to(q, id), to(classic("absent"), id)[:i%2])...)
			})
		}
		wg.Wait()
		for i := 0; i < len(errs); i += 2 {
			r.ok("a routed Publish", errs[i])
			equal(r, "Indexes", errorAs[*bus.UnroutedError](r, "a half routed Publish", errs[i+1]).Indexes, []int{1})
		}
		equal(r, "the stored messages", sorted(r.rest(r.consume(q), q)), ids)
	}},
}
