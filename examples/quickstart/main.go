// Quickstart is a service and its caller in one program.
//
// It needs no broker. Set NIJN_URL or NIJN_HOSTNAME to run it on RabbitMQ.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

// OrderPlaced is an event: every queue that is bound to its topic gets it.
type OrderPlaced struct {
	publisher.DomainEvent `topic:"order.placed"`
	ID                    int64
}

// CalculateTax is a command: one handler gets it, and answers with a Tax.
type CalculateTax struct {
	publisher.DomainCommand[Tax] `queue:"quickstart.tax" timeout:"2s"`
	Zip                          string
}

// Tax is an amount to pay.
type Tax struct{ Cents int }

// UnknownZip is an error that reaches the caller with its type and fields.
type UnknownZip struct{ Zip string }

func (e *UnknownZip) Error() string { return "unknown zip code " + e.Zip }

// Billing is a listener. Its blank fields say what it listens to.
type Billing struct {
	_ listener.Sends[OrderPlaced]
	_ listener.Sends[CalculateTax]
	_ listener.Queue `queue:"quickstart.billing"`
	_ listener.Topic[OrderPlaced]
	_ listener.Command[CalculateTax]

	Invoices chan int64 `inject:""`
}

// OnOrderPlaced is found by its parameter's type.
func (b *Billing) OnOrderPlaced(e OrderPlaced) { b.Invoices <- e.ID }

// Calculate answers CalculateTax.
func (b *Billing) Calculate(c CalculateTax) (Tax, error) {
	if len(c.Zip) != 5 {
		return Tax{}, &UnknownZip{Zip: c.Zip}
	}
	return Tax{Cents: 635}, nil
}

func init() {
	listener.Register[Billing]()
	exceptions.Register[*UnknownZip]("tax.UnknownZip")
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	slog.SetLogLoggerLevel(slog.LevelWarn)
	invoices := make(chan int64, 100)
	builder := hostbuilder.UseConventions().RegisterDependencies(fx.Supply(invoices))
	if os.Getenv("NIJN_URL")+os.Getenv("NIJN_HOSTNAME")+os.Getenv("NIJN_PORT") == "" {
		fmt.Println("No NIJN_URL, NIJN_HOSTNAME or NIJN_PORT is set, so this runs on testbus, in memory.")
		builder.WithBus(testbus.New())
	} else {
		fmt.Println("Running on RabbitMQ.")
	}
	h, err := builder.Start()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.Close()) }()

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	p := h.Publisher()

	if err := p.Publish(ctx, OrderPlaced{ID: 7}); err != nil {
		return err
	}
	select {
	case id := <-invoices:
		fmt.Println("event:   billing invoiced order", id)
	case <-ctx.Done():
		return errors.New("the event did not arrive; is another quickstart running?")
	}

	tax, err := publisher.Send(ctx, p, CalculateTax{Zip: "06410"})
	if err != nil {
		return err
	}
	fmt.Println("command: the tax is", tax.Cents, "cents")

	_, err = publisher.Send(ctx, p, CalculateTax{Zip: "0"})
	var unknown *UnknownZip
	if !errors.As(err, &unknown) {
		return fmt.Errorf("expected an *UnknownZip, got: %w", err)
	}
	fmt.Printf("error:   %T with Zip %q\n", unknown, unknown.Zip)
	return nil
}
