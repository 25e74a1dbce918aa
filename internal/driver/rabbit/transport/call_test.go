package transport

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

// Only a fast run takes this way, which a busy machine may never reach.
func TestUnconfirmedCall(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	b, err := New(Config{URLs: []string{rabbittest.URL(t)}, Logger: slog.New(slog.DiscardHandler)})
	must(err)
	defer b.Close()
	request := bus.Message{RoutingKey: "q", CorrelationID: "1", Transient: true, Body: []byte("hello")}
	if _, err := b.callUnconfirmed(ctx, request); !errors.Is(err, bus.ErrNoRoute) {
		t.Errorf("with no queue, the call gave %v; want %v", err, bus.ErrNoRoute)
	}

	must(b.Declare(ctx, bus.Topology{Queues: []bus.Queue{{Name: "q", Kind: bus.Classic}}}))
	conn, err := b.Receiving(ctx)
	must(err)
	ch, err := conn.OpenChannel()
	must(err)
	requests, err := ch.Consume("q", "", true, false, false, false, nil)
	must(err)
	b.Spawn(func() {
		for d := range requests {
			_ = b.Reply(ctx, d.ReplyTo, bus.Message{CorrelationID: d.CorrelationId, Body: d.Body}) // the call shows a failure
		}
	})
	if reply, err := b.callUnconfirmed(ctx, request); err != nil || string(reply.Body) != "hello" {
		t.Errorf("the call gave %q, %v; want its echo", reply.Body, err)
	}
}
