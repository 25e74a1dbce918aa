// Replay loses a read model, and rebuilds it from a stream.
//
//	go run ./examples/replay
//
// One host books three events and stops. A second starts with empty balances,
// reads the same events again, and carries on with a live one. Set NIJN_URL to
// run on RabbitMQ.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/examples/internal/demo"
	"github.com/nijn/nijn/host/hostbuilder"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	opened := time.Now()
	s := &service{receipts: make(Receipts, 16)}
	b := demo.Builder().RegisterDependencies(fx.Provide(newBalances), fx.Supply(s.receipts), fx.Populate(&s.balances))

	fmt.Println("The first host starts.")
	err := s.live(ctx, b, Booked{Account: "rent", Amount: 900}, Booked{Account: "food", Amount: 300}, Booked{Account: "food", Amount: -45})
	if err != nil {
		return err
	}

	// Without ListenFrom, it would go on behind the last event that the first one handled.
	fmt.Println("The second host starts with nothing, and replays.")
	return s.live(ctx, b.ListenFrom(opened), Booked{Account: "rent", Amount: -850})
}

type service struct {
	balances *Balances // each start puts new, empty ones here
	receipts Receipts
}

// live is one host's life: it catches up, books the events and stops.
func (s *service) live(ctx context.Context, b *hostbuilder.Builder, events ...Booked) (err error) {
	h, err := b.Start()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.Close()) }()

	if err := h.WaitCaughtUp(ctx); err != nil {
		return err
	}
	fmt.Println("  caught up:", s.balances)
	for _, e := range events {
		if err := h.Publisher().Publish(ctx, e); err != nil {
			return err
		}
		select {
		case receipt := <-s.receipts:
			fmt.Println("  receipt:", receipt)
		case <-ctx.Done():
			return fmt.Errorf("wait for a receipt: %w", ctx.Err())
		}
	}
	fmt.Println("  balances:", s.balances)
	return nil
}
