// Node is a Go service whose peer, peer.js, uses plain amqplib. docs/other-languages.md explains both.
//
//	export NIJN_URL=amqp://guest:guest@localhost:5672/
//	go run ./examples/node
//
// Once that listens, in a second terminal with the same NIJN_URL:
//
//	cd examples/node && npm ci && node peer.js
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// OrderPlaced comes from Node.
type OrderPlaced struct {
	publisher.DomainEvent `topic:"order.placed"`
	ID                    int `json:"id"`
	Customer              int `json:"customer"`
}

// InvoiceSent goes to Node.
type InvoiceSent struct {
	publisher.DomainEvent `topic:"invoice.sent"`
	Order                 int    `json:"order"`
	To                    string `json:"to"`
}

// CalculateTax is answered here, with cents or an UnknownZip.
type CalculateTax struct {
	publisher.DomainCommand[int] `queue:"tax"`
	Zip                          string `json:"zip"`
}

// LookUpCustomer is answered by Node, with a name or ErrNoCustomer.
type LookUpCustomer struct {
	publisher.DomainCommand[string] `queue:"customers" timeout:"30s"`
	ID                              int `json:"id"`
}

// UnknownZip reaches Node with its name and fields.
type UnknownZip struct {
	Zip string `json:"zip"`
}

func (e *UnknownZip) Error() string { return "unknown zip code " + e.Zip }

// ErrNoCustomer comes from Node.
var ErrNoCustomer = errors.New("no such customer")

func init() {
	exceptions.Register[*UnknownZip]("tax.UnknownZip")
	exceptions.RegisterValue("customers.NotFound", ErrNoCustomer)
}

// Billing has no code that is particular to Node.
type Billing struct {
	_ listener.Queue `queue:"invoices"`
	_ listener.Topic[OrderPlaced]
	_ listener.Command[CalculateTax]
	_ listener.Sends[LookUpCustomer]
	_ listener.Sends[InvoiceSent]

	Publisher *publisher.Publisher `inject:""`
}

// OnOrderPlaced asks for the customer's name, and sends the invoice.
func (b *Billing) OnOrderPlaced(ctx context.Context, e OrderPlaced) error {
	name, err := publisher.Send(ctx, b.Publisher, LookUpCustomer{ID: e.Customer})
	if errors.Is(err, ErrNoCustomer) {
		name = "a guest"
	} else if err != nil {
		return err
	}
	return b.Publisher.Publish(ctx, InvoiceSent{Order: e.ID, To: name})
}

// Calculate answers CalculateTax.
func (b *Billing) Calculate(c CalculateTax) (int, error) {
	if len(c.Zip) != 5 {
		return 0, fmt.Errorf("calculate: %w", &UnknownZip{Zip: c.Zip})
	}
	return 635, nil
}

func builder() *hostbuilder.Builder { return hostbuilder.New().AddListeners(listener.Of[Billing]()) }

func main() {
	h, err := builder().Start()
	if err == nil {
		err = h.Wait()
	}
	if err != nil {
		log.Fatal(err)
	}
}
