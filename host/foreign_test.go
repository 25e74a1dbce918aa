package host_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/rabbitmq"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/internal/envelope"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// wary has one retry, so that a failing message is moved twice.
type wary struct {
	_   listener.Queue `queue:"wary" retry:"10ms"`
	_   listener.Topic[noted]
	Spy *spy `inject:""`
}

func (l *wary) On(ctx context.Context, n noted) error { return l.Spy.ran(ctx, "wary", n.Text) }

// failWithText fails with a huge error that is not valid UTF-8, unless the text is "good".
func failWithText(c call) error {
	if c.text == "good" {
		return nil
	}
	return errors.New(strings.Repeat(c.text+"\xff\x00\r\né", 50_000))
}

func oddValues() bus.Headers {
	return bus.Headers{
		"nil": nil, "bool": true, "empty": "", "text": "\xff\x00,", "long": strings.Repeat("x", 2000), "bytes": []byte{0, 255},
		"int8": int8(-8), "int16": int16(-16), "int32": int32(1), "min": int64(math.MinInt64), "max": int64(math.MaxInt64),
		"uint8": uint8(255), "uint16": uint16(1 << 15), "uint32": uint32(math.MaxUint32), "float32": float32(1.5), "float64": 1e300,
		"decimal": bus.Decimal{Scale: 2, Value: 314}, "time": time.Unix(1, 0),
		"list": []any{int64(1), "a", nil}, "table": bus.Headers{"list": []any{bus.Headers{"a": true}}},
	}
}

// forgedHeaders sets each of nijn's headers to v.
func forgedHeaders(v any) bus.Headers {
	h := bus.Headers{}
	for _, name := range strings.Fields("time deadline correlation exchange routing-key queue attempts handled error parked-at expiration user-id cc") {
		h["nijn-"+name] = v
	}
	return h
}

// oddMessages returns events with this text, by their ids.
func oddMessages(text string) map[string]bus.Message {
	deep := bus.Headers{"leaf": true}
	for range 30 {
		deep = bus.Headers{"in": deep}
	}
	msgs := map[string]bus.Message{
		"bare":      {},
		"odd types": {Headers: oddValues()},
		"deep":      {Headers: deep},
		"large":     {Headers: bus.Headers{"h": strings.Repeat("x", 63<<10)}},
		"copied":    {Headers: bus.Headers{"CC": []any{"wary", "elsewhere"}, "BCC": []any{"wary.error"}}},
		"odd death": {Headers: bus.Headers{"x-death": "no list", "x-delivery-count": "no number"}},
		"cycle": {Headers: bus.Headers{"x-death": []any{
			bus.Headers{"queue": "wary", "reason": "expired", "count": int64(9), "time": time.Unix(1, 0), "exchange": "", "routing-keys": []any{"wary"}},
		}}},
		"properties": {
			CorrelationID: "\xff", ReplyTo: "nowhere", Timestamp: time.Unix(1, 0), Expiration: "600000", Transient: true,
			ContentType: "text/plain", ContentEncoding: "identity", AppID: strings.Repeat("a", bus.MaxName), Priority: 255,
		},
	}
	for kind, v := range oddValues() {
		msgs["forged "+kind] = bus.Message{Headers: forgedHeaders(v)}
		// This one claims to be back from a retry, so its history is read.
		h := forgedHeaders(v)
		h[bus.HeaderQueue], h[bus.HeaderRoutingKey] = "wary", "note.made"
		delete(h, bus.HeaderParkedAt)
		msgs["forged retry "+kind] = bus.Message{RoutingKey: "wary", Headers: h}
	}
	for id, m := range msgs {
		if m.RoutingKey == "" {
			m.Exchange, m.RoutingKey = "nijn", "note.made"
		}
		m.ID, m.Body = id, fmt.Appendf(nil, `{"Text":%q}`, text)
		msgs[id] = m
	}
	return msgs
}

func brokenBodies() map[string]string {
	return map[string]string{
		"empty": "", "blank": " \n", "null": "null", "cut": `{"Text":"go`, "binary": "\x00\xff", "list": "[]",
		"wrong type": `{"Text":1}`, "trailing": `{"Text":"good"}}`, "unclosed": strings.Repeat("[", 1<<20),
		"deep": `{"Other":` + strings.Repeat("[", 200_000) + strings.Repeat("]", 200_000) + "}",
	}
}

// expectParked checks that an error queue has each message once, whole, and nothing else.
func expectParked(t *testing.T, e *hosttest.Env, queue string, sent map[string]bus.Message) {
	t.Helper()
	left := maps.Clone(sent)
	for _, got := range e.Take(queue, len(sent)) {
		want, ok := left[got.ID]
		if !ok {
			t.Fatalf("%q is parked, but was not sent or is parked twice", got.ID)
		}
		delete(left, got.ID)
		if cause := header(got, bus.HeaderError); got.Headers[bus.HeaderError] == nil || len(cause) > 5<<10 || !utf8.ValidString(cause) {
			t.Errorf("%s: the cause is %.80q, in %d bytes; want short, valid text", got.ID, cause, len(cause))
		}
		for name, value := range want.Headers {
			switch {
			case name == "CC":
				hosttest.Equal(t, got.ID+": CC", got.Headers["nijn-cc"], value)
			case name == "x-death":
				hosttest.Equal(t, got.ID+": x-death", got.Headers["nijn-death"], value)
			case name != "BCC" && name != "x-delivery-count" && !strings.HasPrefix(name, "nijn-"):
				hosttest.Equal(t, got.ID+": header "+name, got.Headers[name], value)
			}
		}
		if want.Expiration != "" {
			got.Expiration = header(got, "nijn-expiration")
		}
		if string(got.Body) != string(want.Body) {
			t.Errorf("%s: the body is %.80q, want %.80q", got.ID, got.Body, want.Body)
		}
		got.Exchange, got.RoutingKey, got.Transient = want.Exchange, got.Key(), want.Transient
		want.RoutingKey = want.Key()
		got.Headers, got.Body, want.Headers, want.Body = nil, nil, nil, nil
		hosttest.Equal(t, got.ID+": properties", got, want)
	}
	expectNoneParked(t, e, queue)
}

func expectNoneParked(t *testing.T, e *hosttest.Env, queue string) {
	t.Helper()
	e.Put(bus.Message{RoutingKey: queue, ID: "the end"})
	hosttest.Equal(t, "the next parked message", e.Take(queue, 1)[0].ID, "the end")
	hosttest.Equal(t, "interruptions", e.Log.Lines("not consuming"), nil)
}

func TestOddEventsAreHandledOnce(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s, msgs := newSpy(t, nil), oddMessages("good")
		h := e.Start(serve[wary](s))
		e.Put(slices.Collect(maps.Values(msgs))...)
		var ids []string
		for range msgs {
			ids = append(ids, s.expect("wary:good")[0].MessageID)
		}
		hosttest.Equal(t, "handled", slices.Sorted(slices.Values(ids)), slices.Sorted(maps.Keys(msgs)))
		hosttest.Must(t, errors.Join(h.Health(), h.Close()))
		s.expectNoMore()
		expectNoneParked(t, e, "wary.error")
	})
}

func TestOddEventsThatFailAreParkedWhole(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s, msgs := newSpy(t, failWithText), oddMessages("bad")
		s.calls = make(chan call, 2*len(msgs)) // a message that loops fills it, and is never parked
		for id, body := range brokenBodies() {
			m := foreign("note.made", "Noted", body)
			m.ID = "body " + id
			msgs[m.ID] = m
		}
		h := e.Start(serve[wary](s))
		e.Put(slices.Collect(maps.Values(msgs))...)
		expectParked(t, e, "wary.error", msgs)
		hosttest.Must(t, h.Health())
	})
}

func TestOddCommands(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, failWithText)
		h := e.Start(serve[echoer](s))
		hosttest.Must(t, e.Bus.Declare(t.Context(), bus.Topology{Queues: []bus.Queue{{Name: "answers", Kind: bus.Quorum}}}))

		// With nobody to tell, a failure is parked. With no correlation id, the reply has none.
		bodies, unanswerable := brokenBodies(), map[string]bus.Message{}
		bodies["failing"] = `{"Text":"bad"}`
		for id, body := range bodies {
			m := bus.Message{RoutingKey: "echo", ID: id, Body: []byte(body)}
			unanswerable[id] = m
			e.Put(m)
			m.ReplyTo = "answers"
			e.Put(m)
		}
		for _, reply := range e.Take("answers", len(bodies)) {
			hosttest.Equal(t, "reply", []string{reply.Name, reply.CorrelationID}, []string{envelope.ReplyName, ""})
		}
		expectParked(t, e, "echo.error", unanswerable)
		s.expect("echo:bad", "echo:bad")

		good := bus.Message{RoutingKey: "echo", Body: []byte(`{"Text":"good"}`)}
		for _, good.ReplyTo = range []string{"", "nowhere", "\xff", "amq.rabbitmq.reply-to.", "amq.rabbitmq.reply-to.x.y"} {
			e.Put(good)
			s.expect("echo:good")
		}
		for kind, v := range oddValues() {
			good.CorrelationID, good.Headers = kind, forgedHeaders(v)
			if _, isDeadline := good.Headers.Int(bus.HeaderDeadline); isDeadline {
				good.Headers[bus.HeaderDeadline] = int64(math.MaxInt64) // one in the past drops the command, by design
			}
			reply, err := e.Bus.Call(t.Context(), good)
			hosttest.Must(t, err)
			hosttest.Equal(t, "reply with forged "+kind, string(reply.Body), `"good"`)
		}
		_, err := publisher.Send(t.Context(), h.Publisher(), echo{Text: "huge"})
		hosttest.Mentions(t, err, "huge")
		hosttest.Must(t, h.Health())
		expectNoneParked(t, e, "echo.error")
	})
}

// TestWhatOnlyAnotherClientSends needs RabbitMQ: Publish refuses these on both buses.
func TestWhatOnlyAnotherClientSends(t *testing.T) {
	t.Parallel()
	address, e := rabbittest.URL(t), hosttest.InMemory(t)
	b, err := rabbitmq.New(rabbitmq.Config{URLs: []string{address}, Logger: e.Log.Logger, Settings: bus.Settings{MaxBody: 1 << 10}})
	hosttest.Must(t, err)
	t.Cleanup(func() { hosttest.Must(t, b.Close()) })
	e.Bus = b
	h := e.Start(serve[wary](newSpy(t, failWithText)))

	conn, err := amqp.Dial(address)
	hosttest.Must(t, err)
	defer conn.Close()
	ch, err := conn.Channel()
	hosttest.Must(t, err)
	login, err := url.Parse(address)
	hosttest.Must(t, err)

	crowd := amqp.Table{}
	for i := range 8100 {
		crowd[fmt.Sprint(i)] = true
	}
	deep := amqp.Table{"leaf": true}
	for range 32 {
		deep = amqp.Table{"in": deep}
	}
	for id, p := range map[string]amqp.Publishing{
		"user":         {UserId: login.User.Username(), Expiration: "+600000"},
		"large body":   {Body: make([]byte, 1<<20)},
		"large header": {Headers: amqp.Table{"h": strings.Repeat("x", 100<<10)}},
		"near a frame": {Headers: amqp.Table{"h": strings.Repeat("x", 128<<10-700)}},
		"full frame":   {Headers: amqp.Table{"h": strings.Repeat("x", 128<<10-200)}},
		"many headers": {Headers: crowd},
		"deep headers": {Headers: deep},
	} {
		if p.MessageId = id; p.Body == nil {
			p.Body = []byte(`{"Text":"bad"}`)
		}
		hosttest.Must(t, ch.PublishWithContext(t.Context(), "nijn", "note.made", false, false, p))
		got := e.Take("wary.error", 1)[0]
		hosttest.Equal(t, "the parked message", got.ID, id)
		hosttest.Equal(t, id+": the body is whole", string(got.Body) == string(p.Body), true)
		for name, value := range p.Headers {
			hosttest.Equal(t, id+": header "+name+" is whole", fmt.Sprint(got.Headers[name]) == fmt.Sprint(value), true)
		}
		user, _ := got.Headers.Text("nijn-user-id")
		hosttest.Equal(t, id+": user", user, p.UserId)
	}
	hosttest.Must(t, h.Health())
	expectNoneParked(t, e, "wary.error")
}
