package hosttest_test

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"os"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// This service is here, and not in package host, because it needs the process's registry to itself.

func TestMain(m *testing.M) { os.Exit(hosttest.Main(m)) }

type OrderPlaced struct {
	publisher.DomainEvent `topic:"order.placed"`
	ID                    int64
}

type Tax struct{ Percent int }

type CalculateTax struct {
	publisher.DomainCommand[Tax] `queue:"tax" name:"Accounting.Tax" timeout:"20s"`
	Zip                          string
}

type UnknownZip struct{ Zip string }

func (e *UnknownZip) Error() string { return "unknown zip code " + e.Zip }

type Billing struct {
	_ listener.Queue              `queue:"billing"`
	_ listener.Topic[OrderPlaced] `topic:"order.placed"`
	_ listener.Command[CalculateTax]

	Log *slog.Logger `inject:""`
}

func (b *Billing) OnOrderPlaced(ctx context.Context, e OrderPlaced) error {
	b.Log.InfoContext(ctx, "billed", "order", e.ID)
	return nil
}

func (b *Billing) Calculate(_ context.Context, c CalculateTax) (Tax, error) {
	if c.Zip == "0" {
		return Tax{}, &UnknownZip{c.Zip}
	}
	return Tax{21}, nil
}

func init() {
	exceptions.Register[*UnknownZip]("tax.UnknownZip")
	listener.Register[Billing]()
}

func TestWholeService(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		e.Start(hostbuilder.UseConventions())
		p := publisher.New(e.Bus)
		hosttest.Must(t, p.Publish(t.Context(), OrderPlaced{ID: math.MaxInt64}))
		e.Log.Await("billed", "order=9223372036854775807")

		tax, err := publisher.Send(t.Context(), p, CalculateTax{Zip: "1011"})
		hosttest.Must(t, err)
		hosttest.Equal(t, "tax", tax, Tax{21})
		_, err = publisher.Send(t.Context(), p, CalculateTax{Zip: "0"})
		zip, _ := errors.AsType[*UnknownZip](err)
		hosttest.Equal(t, "error", zip, &UnknownZip{"0"})
	})
}

func TestTakeLeavesTheRest(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		hosttest.Must(t, e.Bus.Declare(t.Context(), bus.Topology{Queues: []bus.Queue{{Name: "q", Kind: bus.Quorum}}}))
		e.Put(bus.Message{RoutingKey: "q", ID: "1"}, bus.Message{RoutingKey: "q", ID: "2"})
		hosttest.Equal(t, "first", e.Take("q", 1)[0].ID, "1")
		hosttest.Equal(t, "second", e.Take("q", 1)[0].ID, "2")
	})
}
