package listener_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

type Charge struct {
	publisher.DomainTask `queue:"payments"`
	Card                 string
}

type Payments struct {
	_ listener.Task[Charge] `rate:"10/s" breaker:"5,1m" timeout:"30s"`

	opened time.Time
}

func (p *Payments) Charge(ctx context.Context, c Charge) error {
	age := listener.Now(ctx).Sub(p.opened)
	switch {
	case age < 20*time.Minute:
		return errors.New("the bank is down")
	case c.Card == "new" && age < time.Hour:
		return listener.Later(time.Hour)
	}
	return nil
}

// A breaker rides out an outage, and a handler says "later".
func Example_flow() {
	b, ctx := testbus.New(), context.Background()
	payments := listener.OfFunc(func() *Payments { return &Payments{opened: b.Now()} })
	h, err := hostbuilder.New().AddListeners(payments).WithBus(b).WithLogger(slog.New(slog.DiscardHandler)).Start()
	if err != nil {
		log.Fatal(err)
	}
	charges := []publisher.Message{Charge{Card: "new"}}
	for range 99 {
		charges = append(charges, Charge{Card: "known"})
	}
	err = errors.Join(h.Publisher().Publish(ctx, charges...), b.Advance(ctx, 15*time.Minute+30*time.Second))
	fmt.Println("in the outage:", b.Queue("payments").Len(), "waiting, health", h.Health())

	err = errors.Join(err, b.Advance(ctx, 15*time.Minute))
	fmt.Println("after it:", b.Queue("payments").Len(), "waiting,", b.Queue("payments.retry.1m").Len(), "put off")

	err = errors.Join(err, b.Advance(ctx, time.Hour))
	fmt.Println("an hour on:", b.Queue("payments.retry.1m").Len(), "put off,", b.Queue("payments.error").Len(), "parked")
	if err := errors.Join(err, h.Close()); err != nil {
		fmt.Println(err)
	}
	// Output:
	// in the outage: 100 waiting, health <nil>
	// after it: 0 waiting, 1 put off
	// an hour on: 0 put off, 0 parked
}
