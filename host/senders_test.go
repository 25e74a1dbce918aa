package host_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/minornijn"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/outbox/outboxtest"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

func TestATypeWithANamespaceGetsAdvice(t *testing.T) {
	t.Parallel()
	e := hosttest.InMemory(t)
	e.Start(serve[refunder](newSpy(t, nil)))
	e.Put(foreign("till", "Shop.Messages.Refund, Shop", `{"OrderID":1}`))
	hosttest.Mentions(t, e.Bus.(*testbus.Bus).Wait(t.Context()), `add \"Shop.Messages.Refund\" to the name tag of \"Refund\"`)
}

// rung has a field for a member that the profile adds.
type rung struct {
	publisher.DomainEvent `topic:"till"`
	Timestamp, Cents      int64
}

type ringer struct {
	_   listener.Queue `queue:"till"`
	_   listener.Topic[rung]
	Spy *spy `inject:""`
}

func (l *ringer) On(ctx context.Context, e rung) error {
	return l.Spy.ran(ctx, "rung", fmt.Sprint(e.Cents))
}

func TestMinorNijnsOwnMembersAreLeftOutOfTheCheck(t *testing.T) {
	t.Parallel()
	e, s := hosttest.InMemory(t, testbus.WithSettings(minornijn.Settings(bus.Settings{}))), newSpy(t, nil)
	driver := e.Bus.(*testbus.Bus)
	e.Bus = minornijn.Wrap(driver)
	e.Start(serve[seller](s).AddListeners(listener.Of[ringer]()))
	e.Put(foreign("till", "Shop.Sale", `{}`), foreign("till", "rung", `{"amount":5}`), foreign("till", "rung", `{"cents":6}`))
	hosttest.Mentions(t, driver.Wait(t.Context()), `the members [\"amount\"], and`)
	s.expect("sale:0", "rung:6")
}

// thrifty leaves out all that a sale has.
type thrifty struct {
	publisher.DomainEvent `topic:"till" name:"Shop.Sale"`
	Note                  string
}

func TestNijnsOwnEventStaysUncheckedOnItsWay(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, func(c call) error { return map[int]error{1: errBroken}[c.Attempt] })
		hosttest.Must(t, e.Start(serve[streamedTill](s)).Publisher().Publish(t.Context(), thrifty{}))
		s.expect("sale:0", "sale:0")
	})
}

func TestNijnsOwnEventStaysUncheckedUnderTheProfile(t *testing.T) {
	t.Parallel()
	e, s := hosttest.InMemory(t, testbus.WithSettings(minornijn.Settings(bus.Settings{}))), newSpy(t, nil)
	e.Bus = minornijn.Wrap(e.Bus)
	hosttest.Must(t, e.Start(serve[seller](s)).Publisher().Publish(t.Context(), thrifty{}))
	s.expect("sale:0")
}

type bookkeeper struct {
	_   listener.Queue       `queue:"till"`
	_   listener.Topic[sale] `inbox:"true"`
	Spy *spy                 `inject:""`
}

func (l *bookkeeper) On(ctx context.Context, e sale) error {
	return l.Spy.ran(ctx, "sale", fmt.Sprint(e.OrderID))
}

// forwarder publishes through the outbox.
type forwarder struct {
	_   listener.Queue        `queue:"forwarder"`
	_   listener.Topic[noted] `inbox:"true"`
	Pub *publisher.Publisher  `inject:""`
}

func (l *forwarder) On(ctx context.Context, _ noted) error { return l.Pub.Publish(ctx, thrifty{}) }

func TestTheInboxKnowsACloudEventBySourceAndID(t *testing.T) {
	t.Parallel()
	e, s := hosttest.InMemory(t), newSpy(t, nil)
	h := e.Start(serve[bookkeeper](s).AddListeners(listener.Of[forwarder]()).RegisterDependencies(outboxtest.Module()))
	long := strings.Repeat("x", bus.MaxName)
	for i, sent := range [][3]string{
		{"1", "1", "/a"}, {"1", "1", "/b"}, {"", long + "1", "/a"}, {"", long + "2", "/a"}, {"1", "1", "/a"}, {"", "1", "/b"}, {"", long + "1", "/a"},
	} {
		m := foreign("till", "Shop.Sale", fmt.Sprintf(`{"OrderID":%d}`, i+1))
		m.ContentType = "application/json"
		m.ID, m.Timestamp, m.Headers = sent[0], time.Now(), bus.Headers{"ce-specversion": "1.0", "ce-id": sent[1], "ce-source": sent[2]}
		e.Put(m)
	}
	note(t, h, "go")
	s.expect("sale:1", "sale:2", "sale:3", "sale:4", "sale:0")
}

func TestAnEventWithAFineTimeInBothLogAndQueueRunsOnce(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s, now := newSpy(t, nil), time.Now().Truncate(time.Second)
		h := e.Create(serve[seller](s).WithAuditLog().Replay(host.Replay{}))
		hosttest.Must(t, h.RegisterListeners(t.Context()))
		stamped := withHeader(atTill("", "", `{"OrderID":1}`), "route", []any{"a", bus.Headers{"b": "c"}})
		stamped.CorrelationID, stamped.Timestamp = "c", time.Unix(now.UnixMilli(), 0)
		e.Put(stamped, atTill(massTransit, "", fmt.Sprintf(`{"correlationId":"c","sentTime":%q,"message":{"orderId":2}}`,
			now.Add(time.Millisecond).Format(time.RFC3339Nano))))
		hosttest.Must(t, h.StartListening(t.Context()))
		s.expect("sale:1", "sale:2")
		e.Put(atTill("", "", `{"OrderID":3}`))
		s.expect("sale:3")
	})
}

func TestATimestampInNanosecondsCountsAsMissing(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, nil)
		e.Start(serve[streamedTill](s).ListenFrom(time.Now().Add(-time.Hour)))
		// A stream multiplies a timestamp by 1000, after which one of these is negative.
		for _, ns := range []int64{1_750e15, 1_760e15} {
			m := atTill("", "", `{"OrderID":1}`)
			m.Timestamp = time.Unix(ns, 0)
			e.Put(m)
		}
		e.Put(atTill("", "", `{"OrderID":2}`))
		for _, c := range s.expect("sale:1", "sale:1", "sale:2") {
			hosttest.Equal(t, "its time", c.Time, time.Time{})
		}
	})
}

type sweep struct {
	publisher.DomainTask `queue:"echo"`
}

type handyman struct {
	_ listener.Task[sweep]
	_ listener.Command[echo]
}

func (*handyman) Sweep(sweep)        {}
func (*handyman) Echo(c echo) string { return c.Text }

func TestWhatMayBeACommandOrATaskIsAnsweredAndParked(t *testing.T) {
	t.Parallel()
	e := hosttest.InMemory(t)
	h := e.Start(serve[handyman](newSpy(t, nil)))
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	reply, err := e.Bus.Call(ctx, bus.Message{RoutingKey: "echo", CorrelationID: "c", Body: []byte(`{"Text":"a"}`)})
	hosttest.Must(t, err)
	_, err = publisher.Result[string](h.Publisher(), reply)
	hosttest.Mentions(t, err, "it has no name")
	hosttest.Mentions(t, errors.New(header(e.Take("echo.error", 1)[0], bus.HeaderError)), "it has no name")
}
