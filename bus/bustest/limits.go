package bustest

import (
	"math"
	"strings"

	"github.com/nijn/nijn/bus"
)

var limitPromises = []promise{
	{"Limits", "nothing is sent unless all messages pass Check; the error matches ErrLimit, and other messages go on undisturbed", func(r *rig) {
		q, commands := classic("q"), classic("commands")
		r.bus = r.dial(bus.Settings{MaxBody: 8})
		r.declare(q)
		c := r.consume(commands)
		// A lost connection would end this call, and could store a good message twice.
		waiting := startCall(r.ctx, r.bus, request(commands, "waiting"))
		command := r.next(c)

		var good []string
		for fault, m := range overLimits() {
			published := make(chan error, 1)
			go func() { published <- r.bus.Publish(r.ctx, to(q, fault)...) }()
			good = append(good, fault)

			m.CorrelationID += "1"
			m.RoutingKey += q.Name
			r.is("Publish with "+fault, r.bus.Publish(r.ctx, append(to(q, "in a bad batch"), m)...), bus.ErrLimit)
			_, err := r.bus.Call(r.ctx, m)
			r.is("Call with "+fault, err, bus.ErrLimit)
			r.is("Reply with "+fault, r.bus.Reply(r.ctx, m.RoutingKey, m), bus.ErrLimit)
			err, _ = receive(r, "Publish to return", published)
			r.ok("a good Publish beside one with "+fault, err)
		}
		r.answer(command, "answer")
		r.answered(waiting, "answer")
		equal(r, "the stored messages", sorted(r.rest(r.consume(q), q)), sorted(good))
	}},
	{"AtTheLimits", "a message that is at every limit at once can be sent and moved", func(r *rig) {
		longest := strings.Repeat("n", bus.MaxName)
		q, other := quorum("q", longest), quorum("other")
		c, m := r.consume(q, other), event(longest)
		m.Name, m.CorrelationID, m.ReplyTo, m.AppID, m.ContentType, m.ContentEncoding = longest, longest, longest, longest, longest, longest
		m.Expiration, m.Priority = "315360000000", math.MaxUint8
		m.Headers = nest(30)
		m.Headers[longest], m.Headers["list"] = strings.Repeat("x", 47<<10), make([]any, 8000)
		r.publish(m)
		d := r.next(c)
		r.same(d.Message, m)
		r.ok("Move", d.Move(other.Name, bus.Headers{bus.HeaderError: strings.Repeat("x", 8<<10)}))
		equal(r, "the moved headers", own(r.next(r.consume(other)).Headers), m.Headers)
	}},
}

// overLimits returns messages that each break one limit of a bus whose MaxBody is 8.
func overLimits() map[string]bus.Message {
	long := strings.Repeat("n", bus.MaxName+1)
	return map[string]bus.Message{
		"a large body":            {Body: make([]byte, 9)},
		"a long key":              {RoutingKey: long},
		"a long name":             {Name: long},
		"a long id":               {ID: long},
		"a long correlation id":   {CorrelationID: long},
		"a long content type":     {ContentType: long},
		"a long content encoding": {ContentEncoding: long},
		"a long app id":           {AppID: long},
		"a long user id":          {UserID: long},
		"a negative expiration":   {Expiration: "-1"},
		"a distant expiration":    {Expiration: "315360000001"},
		"a long header name":      {Headers: bus.Headers{long: 1}},
		"a long inner name":       {Headers: bus.Headers{"h": []any{bus.Headers{long: 1}}}},
		"large headers":           {Headers: bus.Headers{"h": make([]byte, 64<<10)}},
		"deep headers":            {Headers: nest(31)},
		"a long list":             {Headers: bus.Headers{"h": make([]any, 8001)}},
		"a foreign type":          {Headers: bus.Headers{"h": uint64(1)}},
		"NaN":                     {Headers: bus.Headers{"h": math.NaN()}},
		"infinity":                {Headers: bus.Headers{"h": []any{float32(math.Inf(-1))}}},
		"a CC that is no list":    {Headers: bus.Headers{"CC": "q"}},
		"a BCC that is no list":   {Headers: bus.Headers{"BCC": nil}},
	}
}

func nest(depth int) bus.Headers {
	h := bus.Headers{"leaf": true}
	for range depth {
		h = bus.Headers{"in": h}
	}
	return h
}
