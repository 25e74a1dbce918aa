// Shop places one order with the billing service, which must be running, and
// asks for the tax in each zip code on its command line.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/nijn/nijn/examples/billing/contracts"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// Shop tells nijn describe what this program sends.
type Shop struct {
	_ listener.Sends[contracts.OrderPlaced]
	_ listener.Sends[contracts.CalculateTax]
}

func init() { listener.Register[Shop]() }

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, zips []string) error {
	b, err := hostbuilder.New().Connect(ctx)
	if err != nil {
		return err
	}
	defer b.Close()
	p := publisher.New(b)

	if err := p.Publish(ctx, contracts.OrderPlaced{ID: 7}); err != nil {
		return err
	}
	for _, zip := range zips {
		tax, err := publisher.Send(ctx, p, contracts.CalculateTax{Zip: zip})
		var unknown *contracts.UnknownZip
		switch {
		case errors.As(err, &unknown):
			fmt.Printf("no rate for %q\n", unknown.Zip)
		case err != nil:
			return err
		default:
			fmt.Printf("tax in %q: %d cents\n", zip, tax.Cents)
		}
	}
	return nil
}
