package testbus_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/testbus"
)

func named(name string) bus.Message {
	return bus.Message{Exchange: "nijn", RoutingKey: "q", Name: name}
}

func wantIs(t *testing.T, what string, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("%s: got error %v, want it to match %q", what, err, target)
		}
	}
}

func TestDuplicateNext(t *testing.T) {
	b := testbus.New()
	b.DuplicateNext("q")
	b.DuplicateNext("q")
	must(t, b.Declare(t.Context(), topology("q")))
	b.Queue("other").Enqueue(named("x"))
	must(t, b.Publish(t.Context(), named("a"), named("b"), named("c")))
	wantQueue(t, b, "q", "a", "a", "b", "b", "c")
	wantQueue(t, b, "other", "x")
	wantNames(t, testbus.Published[bus.Message](b), "a", "b", "c")
	must(t, b.Wait(t.Context()))

	b.DuplicateNext("misspelt")
	wantText(t, b.Wait(t.Context()), `no queue "misspelt"`, `"q"`)
	must(t, b.Wait(t.Context()))
}

func TestDropNextReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, runs := testbus.New(), 0
		serve(t, b, "q", func(d *bus.Delivery) {
			runs++
			must(t, b.Reply(t.Context(), d.ReplyTo, bus.Message{}))
			d.Ack()
		})
		b.DropNextReply()
		_, err := b.Call(t.Context(), named("lost"))
		wantIs(t, "Call", err, bus.ErrUnknownOutcome, context.DeadlineExceeded)
		_, err = b.Call(t.Context(), named("answered"))
		must(t, errors.Join(err, b.Wait(t.Context())))
		if runs != 2 {
			t.Errorf("two commands ran %d times", runs)
		}
	})
}

func TestRefuseNextPublish(t *testing.T) {
	b := testbus.New()
	must(t, b.Declare(t.Context(), topology("q")))
	b.RefuseNextPublish()
	b.Dispatch(named("dispatched"))
	wantIs(t, "Publish", b.Publish(t.Context(), named("refused"), named("with it")), bus.ErrRefused)
	must(t, b.Publish(t.Context(), named("stored")))
	wantQueue(t, b, "q", "dispatched", "stored")
	wantNames(t, testbus.Published[bus.Message](b), "dispatched", "stored")
}
