// Service bills orders and calculates tax. It needs RabbitMQ, and runs until Ctrl-C.
package main

import (
	"context"
	"log"
	"log/slog"

	"github.com/nijn/nijn/examples/billing/contracts"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// Billing is the service's listener.
type Billing struct {
	_ listener.Queue                        `queue:"billing"`
	_ listener.Topic[contracts.OrderPlaced] `topic:"order.placed"`
	_ listener.Command[contracts.CalculateTax]
	_ listener.Sends[contracts.InvoiceSent]

	Log       *slog.Logger         `inject:""`
	Publisher *publisher.Publisher `inject:""`
}

// OnOrderPlaced bills an order.
func (b *Billing) OnOrderPlaced(ctx context.Context, e contracts.OrderPlaced) error {
	b.Log.InfoContext(ctx, "billing", "order", e.ID)
	return b.Publisher.Publish(ctx, contracts.InvoiceSent{OrderID: e.ID})
}

var rates = map[string]int{"06410": 635, "10001": 888}

// Calculate looks up a zip code's tax.
func (b *Billing) Calculate(_ context.Context, c contracts.CalculateTax) (contracts.Tax, error) {
	cents, ok := rates[c.Zip]
	if !ok {
		return contracts.Tax{}, &contracts.UnknownZip{Zip: c.Zip}
	}
	return contracts.Tax{Cents: cents}, nil
}

func init() { listener.Register[Billing]() }

func main() {
	h, err := hostbuilder.UseConventions().Start()
	if err == nil {
		err = h.Wait()
	}
	if err != nil {
		log.Fatal(err)
	}
}
