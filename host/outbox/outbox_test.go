package outbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/host/telemetry"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/pgtest"
	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

var errBroken = errors.New("broken")

func TestCommitWakesTheRelayAndRollbackSendsNothing(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, r *rig) {
		box, _ := r.start(hostbuilder.New(), func(o *options) { o.lookEvery = time.Hour })
		for n := range 3 {
			err := r.within(t.Context(), box, func(p *publisher.Publisher) error {
				hosttest.Must(t, p.Publish(t.Context(), noted{N: -1}))
				return errBroken
			})
			hosttest.Equal(t, "error", err, errBroken)
			r.commit(box, noted{N: n})
			r.expect("seen", n)
			r.awaitCount("nijn_outbox", 0)
		}
	})
}

func TestTwoInstancesKeepEachKeysOrder(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, r *rig) {
		const keys, commits, each = 10, 60, 10
		a, _ := r.start(hostbuilder.New())
		b, _ := r.start(hostbuilder.New())
		for c := range commits {
			var msgs []publisher.Message
			for i := range each {
				msgs = append(msgs, noted{N: (c/keys*each+i)*keys + c%keys})
			}
			hosttest.Must(t, r.within(t.Context(), []*Outbox{a, b}[c%2], func(p *publisher.Publisher) error {
				return p.With(Key(fmt.Sprint(c%keys))).Publish(t.Context(), msgs...)
			}))
		}
		hosttest.Must(t, a.Flush(t.Context()))
		r.commit(a, noted{N: -1})
		var next [keys]int
		for _, m := range r.Take("seen", commits*each) {
			var e noted
			hosttest.Must(t, json.Unmarshal(m.Body, &e))
			hosttest.Equal(t, "place in its key", e.N/keys, next[e.N%keys])
			next[e.N%keys]++
		}
		r.expect("seen", -1) // so none came twice
	})
}

func keyInLane0(key string) string {
	for (&store.Row{Key: key}).Lane() != 0 {
		key += "x"
	}
	return key
}

func TestFailedRowHoldsUpOnlyItsKey(t *testing.T) {
	for name, nowhere := range map[string]publisher.Option{"queue": publisher.Queue("missing"), "exchange": publisher.Exchange("missing")} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, 4, func(t *testing.T, r *rig) {
				box, h := r.start(hostbuilder.New())
				ctx := t.Context()
				// These keys share a lane, where they could hold each other up.
				hosttest.Must(t, r.within(ctx, box, func(p *publisher.Publisher) error {
					stuck := p.With(Key(keyInLane0("stuck")))
					return errors.Join(stuck.With(nowhere).Publish(ctx, noted{N: 1}), stuck.Publish(ctx, noted{N: 2}),
						p.With(Key(keyInLane0("free"))).Publish(ctx, noted{N: 3}), p.Publish(ctx, noted{N: 4}))
				}))
				r.expect("seen", 3, 4)
				r.Log.Await("a row cannot be sent", "key=stuck", "missing")
				hosttest.Must(t, box.Flush(ctx))
				status, err := box.Status(ctx)
				hosttest.Must(t, errors.Join(err, h.Health()))
				hosttest.Equal(t, "status", status, Status{Failed: 1})
				r.exec("DELETE FROM nijn_outbox WHERE error LIKE '%missing%'")
				r.expect("seen", 2)
			})
		})
	}
}

func TestFailedRowIsTriedAgainAndUnheardEventIsNot(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, r *rig) {
		box, _ := r.start(hostbuilder.New())
		r.commit(box, noted{}, Key("k"), publisher.Topic("unheard"))
		r.commit(box, noted{N: 1}, Key("k"), publisher.Queue("late"))
		r.commit(box, noted{N: 2}, Key("k"), publisher.Queue("late"))
		r.Log.Await("no queue is bound", "unheard")
		r.Log.Await("a row cannot be sent", "late")
		r.expect("late", 1, 2)
	})
}

func TestHeadersAndTraceSurviveTheTable(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, r *rig) {
		box, _ := r.start(hostbuilder.New().RegisterDependencies(telemetry.Module()))
		span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{7}, SpanID: trace.SpanID{8}})
		ctx := trace.ContextWithSpanContext(t.Context(), span)
		hosttest.Must(t, r.within(ctx, box, func(p *publisher.Publisher) error {
			hosttest.Mentions(t, p.With(Key("\x00")).Publish(ctx, noted{}), "the key must be text")
			return p.With(Key("k"), publisher.Header("big", int64(math.MaxInt64)), publisher.Header("text", "a\x00'é"),
				publisher.CorrelationID("c")).Publish(ctx, noted{N: 1})
		}))
		m := r.expect("seen", 1)[0]
		hosttest.Equal(t, "properties", []any{m.Headers["big"], m.Headers["text"], m.Headers[headerKey], m.CorrelationID},
			[]any{int64(math.MaxInt64), "a\x00'é", nil, "c"})
		if parent, _ := m.Headers.Text("traceparent"); !strings.Contains(parent, span.TraceID().String()) {
			t.Errorf("traceparent = %q, want trace %v", parent, span.TraceID())
		}
		hosttest.Mentions(t, box.In(nil).Publish(ctx, noted{}), "the transaction is nil")
	})
}

func TestHealthShowsABacklogAndThePoolStaysFree(t *testing.T) {
	on(t, drivers, func(t *testing.T, driver string) {
		r := newRig(t, hosttest.InMemory(t), driver, "", 1).ready()
		box, h := r.start(hostbuilder.New(), MaxDelay(50*time.Millisecond))
		r.Bus.(*testbus.Bus).Down()
		r.commit(box, noted{N: 1})
		r.commit(box, noted{N: 2})
		hosttest.Eventually(t, "a backlog", func() bool { return strings.Contains(fmt.Sprint(h.Health()), "a backlog of 2 rows") })
		r.Bus.(*testbus.Bus).Up()
		r.expect("seen", 1, 2)
		hosttest.Eventually(t, "health", func() bool { return h.Health() == nil })
	})
}

func TestDatabaseOutageEndsAndShowsNoPassword(t *testing.T) {
	onPostgres(t, func(t *testing.T, driver string) {
		own := pgtest.New(t)
		r := newRig(t, hosttest.InMemory(t), driver, own.URL(), 4).ready()
		box, h := r.start(hostbuilder.New(), MaxDelay(time.Second), func(o *options) { o.lookEvery = time.Hour })
		own.Kill()
		hosttest.Eventually(t, "a fault", func() bool { return strings.Contains(fmt.Sprint(h.Health()), "connect") })
		u, err := url.Parse(own.URL())
		hosttest.Must(t, err)
		password, _ := u.User.Password()
		if said := fmt.Sprint(h.Health(), r.migrate(), box.Flush(t.Context()), r.Log.Lines()); strings.Contains(said, password) {
			t.Errorf("the password is in %q", said)
		}
		hosttest.Must(t, own.Restart(t.Context()))
		hosttest.Eventually(t, "health", func() bool { return h.Health() == nil })
		for n := range 3 {
			r.commit(box, noted{N: n})
			r.expect("seen", n)
		}
	})
}

func TestRowOfVersion1IsSent(t *testing.T) {
	onEachBus(t, drivers[:2], 4, func(t *testing.T, r *rig) {
		r.exec(`INSERT INTO nijn_outbox (prefix, lane, key, properties, body) VALUES ('', 5, 'bad', 'no JSON', ''), ('', 5, 'k', $1, '{"N":1}')`,
			`{"routing_key":"seen","type":"noted","message_id":"m1","correlation_id":"c1","timestamp":1700000000000000000,"content_type":"application/json",
			"texts":{"t":"x"},"ints":{"i":9007199254740993},"floats":{"f":1.5},"bools":{"b":true},"times":{"at":"2023-11-14T22:13:20Z"},"bytes":{"y":"/w=="}}`)
		r.start(hostbuilder.New())
		m := r.expect("seen", 1)[0]
		at, _ := m.Headers["at"].(time.Time)
		hosttest.Equal(t, "properties", []any{m.Name, m.ID, m.CorrelationID, m.ContentType, m.Timestamp.Unix(), at.Unix()},
			[]any{"noted", "m1", "c1", "application/json", int64(1700000000), int64(1700000000)})
		for name, want := range (bus.Headers{"t": "x", "i": int64(9007199254740993), "f": 1.5, "b": true, "y": []byte{255}}) {
			hosttest.Equal(t, name, m.Headers[name], want)
		}
		r.Log.Await("key=bad", "cannot be read")
	})
}
