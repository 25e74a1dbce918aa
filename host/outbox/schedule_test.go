package outbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/host/telemetry"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

const day = 24 * time.Hour

func (r *rig) testbus() *testbus.Bus { return r.Bus.(*testbus.Bus) }

func (r *rig) advance(d time.Duration) {
	r.t.Helper()
	hosttest.Must(r.t, r.testbus().Advance(r.t.Context(), d))
}

// expectOnly is expect for all that the queue "seen" has now.
func (r *rig) expectOnly(numbers ...int) []bus.Message {
	r.t.Helper()
	if n := r.testbus().Queue("seen").Len(); n != len(numbers) {
		r.t.Fatalf("%d messages have left, want those numbered %v", n, numbers)
	}
	if len(numbers) == 0 {
		return nil
	}
	return r.expect("seen", numbers...)
}

// later schedules a noted under the id that is its number.
func later(ctx context.Context, p *publisher.Publisher, n int, d time.Duration) error {
	return p.With(publisher.After(d), publisher.ScheduleID(fmt.Sprint(n))).Publish(ctx, noted{N: n})
}

func (r *rig) cancel(p *publisher.Publisher, n int, want bool) {
	r.t.Helper()
	inTime, err := p.Cancel(r.t.Context(), fmt.Sprint(n))
	hosttest.Must(r.t, err)
	hosttest.Equal(r.t, fmt.Sprint("in time to cancel ", n), inTime, want)
}

func neverLook(o *options) { o.lookEvery = time.Hour }

func TestAScheduledMessageLeavesAtItsTimeWithoutPolling(t *testing.T) {
	onEachBus(t, []string{"pgx", "sqlite"}, 1, func(t *testing.T, r *rig) {
		box, h := r.start(hostbuilder.New(), neverLook)
		ctx, p := t.Context(), h.Publisher()
		hosttest.Must(t, later(ctx, p, -1, day))
		for n, schedule := range []func(publisher.Option, noted) error{
			func(at publisher.Option, e noted) error { return p.With(at).Publish(ctx, e) },
			func(at publisher.Option, e noted) error { r.commit(box, e, at); return nil },
		} {
			for _, wait := range []time.Duration{-day, 40 * time.Millisecond} {
				due := time.Now().Add(wait)
				hosttest.Must(t, schedule(publisher.At(due), noted{N: n}))
				if m := r.expect("seen", n)[0]; time.Now().Before(due) || !m.Time().Equal(due) {
					t.Errorf("a message that was due at %v has come at %v, stamped %v", due, time.Now(), m.Time())
				}
			}
		}
	})
}

func TestScheduledMessagesAreReplacedCancelledAndCounted(t *testing.T) {
	inMemory(t, drivers, 4, func(t *testing.T, r *rig) {
		box, h := r.start(hostbuilder.New())
		ctx, p := t.Context(), h.Publisher()
		hosttest.Must(t, errors.Join(later(ctx, p, 1, 3*365*day), later(ctx, p, 2, day), later(ctx, p, 3, day), later(ctx, p, 4, 2*day),
			p.With(publisher.After(3*day), publisher.ScheduleID("2")).Publish(ctx, noted{N: 22}),
			p.With(publisher.After(day), Key("k")).Publish(ctx, noted{N: 5}, noted{N: 6})))
		r.cancel(p, 3, true)
		r.cancel(p, 3, false)
		r.commit(box, noted{N: 7}, Key("k"))
		r.advance(day / 2)
		r.expectOnly(7)
		status, err := box.Status(ctx)
		hosttest.Must(t, err)
		hosttest.Equal(t, "status", status, Status{Scheduled: 5})

		r.advance(3 * day)
		r.expectOnly(5, 6, 4, 22)
		r.cancel(p, 4, false)
		r.advance(3 * 365 * day)
		r.expectOnly(1)
	})
}

func TestSchedulingAndCancellingBelongToTheTransaction(t *testing.T) {
	inMemory(t, drivers, 4, func(t *testing.T, r *rig) {
		box, h := r.start(hostbuilder.New())
		ctx := t.Context()
		hosttest.Must(t, errors.Join(later(ctx, h.Publisher(), 1, day), later(ctx, h.Publisher(), 2, day)))
		for n, outcome := range map[int]error{1: errBroken, 2: nil} {
			hosttest.Equal(t, "error", r.within(ctx, box, func(p *publisher.Publisher) error {
				r.cancel(p, n, true)
				hosttest.Must(t, later(ctx, p, 10+n, day))
				return outcome
			}), outcome)
		}
		r.advance(2 * day)
		r.expectOnly(1, 12)
		_, err := box.InSQL(nil).Cancel(ctx, "1")
		hosttest.Mentions(t, err, "the transaction is nil")
	})
}

func TestAnInboxHandlerSchedulesAndCancelsInItsTransaction(t *testing.T) {
	inMemory(t, drivers, 4, func(t *testing.T, r *rig) {
		runs := 0
		h := r.runJobs(0, func(ctx context.Context, p *publisher.Publisher, _ int) error {
			runs++
			inTime, err := p.Cancel(ctx, fmt.Sprint(runs))
			if err = errors.Join(err, later(ctx, p, 10+runs, day)); err != nil || !inTime {
				t.Errorf("in time = %v, error = %v", inTime, err)
			}
			return map[int]error{1: errBroken}[runs]
		})
		ctx, p := t.Context(), h.Publisher()
		hosttest.Must(t, errors.Join(later(ctx, p, 1, day), later(ctx, p, 2, day), p.Publish(ctx, job{})))
		hosttest.Mentions(t, r.testbus().Wait(ctx), "broken")
		hosttest.Must(t, p.Publish(ctx, job{}))
		r.advance(2 * day)
		r.expectOnly(1, 12)
	})
}

func TestAnOpenTransactionHoldsUpOnlyItsOwnRow(t *testing.T) {
	inMemory(t, drivers[:2], 4, func(t *testing.T, r *rig) {
		box, h := r.start(hostbuilder.New())
		ctx := t.Context()
		for n, outcome := range map[int]error{10: errBroken, 20: nil} {
			hosttest.Must(t, errors.Join(later(ctx, h.Publisher(), n, day), later(ctx, h.Publisher(), n+1, 2*day)))
			hosttest.Equal(t, "error", r.within(ctx, box, func(p *publisher.Publisher) error {
				r.cancel(p, n, true)
				r.advance(3 * day)
				r.expectOnly(n + 1)
				return outcome
			}), outcome)
			if outcome != nil {
				r.expect("seen", n)
			}
			r.wait()
			r.expectOnly()
		}
	})
}

// The relay has published the row and cannot record that, as if it had crashed in between.
func TestACancelIsTooLateOnceTheMessageMayHaveBeenSent(t *testing.T) {
	inMemory(t, drivers[:1], 4, func(t *testing.T, r *rig) {
		r.exec(`CREATE FUNCTION crash() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'crash'; END $$;
			CREATE TRIGGER crash BEFORE DELETE ON nijn_outbox FOR EACH ROW EXECUTE FUNCTION crash()`)
		_, first := r.start(hostbuilder.New())
		hosttest.Must(t, later(t.Context(), first.Publisher(), 1, time.Millisecond))
		r.expect("seen", 1)
		hosttest.Must(t, first.Close())
		_, second := r.start(hostbuilder.New())
		r.cancel(second.Publisher(), 1, false)
	})
}

func TestWhatIsDueCanBeCancelledWhileTheBrokerIsDown(t *testing.T) {
	inMemory(t, drivers[2:], 4, func(t *testing.T, r *rig) {
		_, h := r.start(hostbuilder.New())
		r.testbus().Down()
		hosttest.Must(t, errors.Join(later(t.Context(), h.Publisher(), 1, 0), later(t.Context(), h.Publisher(), 2, 0)))
		r.Log.Await("cannot see to the scheduled messages")
		r.cancel(h.Publisher(), 1, true)
		r.testbus().Up()
		r.expect("seen", 2)
		r.wait()
		r.expectOnly()
	})
}

func TestManyThatAreDueAtOnceLeaveOnceAndInOrderFromAnyInstance(t *testing.T) {
	inMemory(t, []string{"pgx", "sqlite"}, 8, func(t *testing.T, r *rig) {
		var msgs []publisher.Message
		var numbers []int
		for n := range 300 {
			msgs, numbers = append(msgs, noted{N: n}), append(numbers, n)
		}
		r.start(hostbuilder.New())
		r.start(hostbuilder.New())
		gone := r.Create(hostbuilder.New().RegisterDependencies(r.supply(), Module()))
		hosttest.Must(t, gone.Publisher().With(publisher.After(time.Millisecond), Key("k")).Publish(t.Context(), msgs...))
		box, _ := r.start(hostbuilder.New())
		r.expect("seen", numbers...)
		hosttest.Must(t, box.Flush(t.Context()))
		r.commit(box, noted{N: -1})
		r.expect("seen", -1)
	})
}

func TestPrefixesKeepTheirSchedulesApart(t *testing.T) {
	inMemory(t, drivers[1:], 4, func(t *testing.T, r *rig) {
		_, h := r.start(hostbuilder.New())
		other := *r
		other.Env = new(*r.Env)
		other.Bus = r.testbus().WithPrefix("other")
		box, otherHost := other.start(hostbuilder.New())
		hosttest.Must(t, later(t.Context(), h.Publisher(), 1, day))
		other.cancel(otherHost.Publisher(), 1, false)
		status, err := box.Status(t.Context())
		hosttest.Must(t, errors.Join(err, later(t.Context(), otherHost.Publisher(), 1, 9*day)))
		hosttest.Equal(t, "the other's status", status, Status{})
		r.advance(2 * day)
		r.expectOnly(1)
		other.cancel(otherHost.Publisher(), 1, true)
	})
}

func TestAScheduledMessageKeepsItsTraceAndCorrelation(t *testing.T) {
	inMemory(t, drivers[2:], 4, func(t *testing.T, r *rig) {
		_, h := r.start(hostbuilder.New().RegisterDependencies(telemetry.Module()))
		span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{7}, SpanID: trace.SpanID{8}})
		ctx, p := trace.ContextWithSpanContext(t.Context(), span), h.Publisher().With(publisher.CorrelationID("c"))
		hosttest.Must(t, later(ctx, p, 1, day))
		hosttest.Mentions(t, later(ctx, p.With(Key("\x00")), 2, day), "the key must be text")
		r.cancel(p, 2, false)
		r.advance(day)
		m := r.expectOnly(1)[0]
		if parent, _ := m.Headers.Text("traceparent"); !strings.Contains(parent, span.TraceID().String()) || m.CorrelationID != "c" {
			t.Errorf("traceparent = %q and correlation id = %q, want trace %v and c", parent, m.CorrelationID, span.TraceID())
		}
	})
}

func TestWaitingMessagesAreNoBacklog(t *testing.T) {
	inBubble(t, func(t *testing.T, c *diary) {
		_, h := c.start(hostbuilder.New(), MaxDelay(time.Second))
		hosttest.Must(t, later(t.Context(), h.Publisher(), 1, day))
		time.Sleep(5 * time.Second)
		hosttest.Must(t, h.Health())
	})
}

func TestAMessageWhoseTransactionCommitsLateIsLookedFor(t *testing.T) {
	inBubble(t, func(t *testing.T, c *diary) {
		box, _ := c.start(hostbuilder.New(), neverLook)
		hosttest.Must(t, c.within(t.Context(), box, func(p *publisher.Publisher) error {
			defer time.Sleep(2 * time.Second)
			return later(t.Context(), p, 1, time.Second)
		}))
		time.Sleep(time.Second / 2)
		c.expectOnly(1)
	})
}
