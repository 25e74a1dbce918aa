package protobuf_test

import (
	"testing"
	"time"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/host/outbox/outboxtest"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/shoppb"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

type packer struct {
	_ listener.Task[Pack] `cron:"@yearly"`
}

func (*packer) Pack(Pack) {}

func TestScheduledMessagesAndTicks(t *testing.T) {
	e := hosttest.InMemory(t)
	b, h := e.Bus.(*testbus.Bus), e.Start(hostbuilder.New().AddListeners(listener.Of[packer]()).RegisterDependencies(outboxtest.Module()))
	hosttest.Must(t, h.Publisher().With(publisher.After(time.Hour)).Publish(t.Context(), Placed{Order: fullOrder()}))
	hosttest.Must(t, b.Advance(t.Context(), 400*24*time.Hour))
	placed, packs := testbus.Published[Placed](b), testbus.Published[Pack](b)
	if len(placed) != 1 || len(packs) == 0 {
		t.Fatalf("%d events and %d ticks, want one event and a tick", len(placed), len(packs))
	}
	equal(t, placed[0].Order, fullOrder())
	equal(t, packs[0].Parcel, &shoppb.Order{})
}
