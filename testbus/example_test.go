package testbus_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

type SignedUp struct {
	publisher.DomainEvent `topic:"user.signedup"`
	Email                 string
}

type Welcomed struct {
	publisher.DomainEvent `topic:"user.welcomed"`
	Email                 string
}

type Mailer struct {
	_ listener.Queue `queue:"mailer"`
	_ listener.Topic[SignedUp]

	Publisher *publisher.Publisher `inject:""`
}

func (m *Mailer) Welcome(ctx context.Context, e SignedUp) error {
	if e.Email == "" {
		return errors.New("no address")
	}
	return m.Publisher.Publish(ctx, Welcomed{Email: e.Email})
}

func Example() {
	b, ctx := testbus.New(), context.Background()
	h, err := hostbuilder.New().AddListeners(listener.Of[Mailer]()).WithBus(b).Start()
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()

	if err := h.Publisher().Publish(ctx, SignedUp{Email: "a@example.com"}, SignedUp{}); err != nil {
		log.Fatal(err)
	}
	fmt.Println("something was parked:", b.Wait(ctx) != nil)
	fmt.Println("welcomed:", testbus.Published[Welcomed](b)[0].Email)
	fmt.Println("cause:", b.Queue("mailer.error").Messages()[0].Headers["nijn-error"])
	// Output:
	// something was parked: true
	// welcomed: a@example.com
	// cause: testbus_test.Mailer.Welcome: no address
}

func Example_faults() {
	b, ctx := testbus.New(), context.Background()
	h, err := hostbuilder.New().AddListeners(listener.Of[Mailer]()).WithBus(b).Start()
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()
	signUp := SignedUp{Email: "a@example.com"}

	b.RefuseNextPublish()
	fmt.Println("refused:", errors.Is(h.Publisher().Publish(ctx, signUp), bus.ErrRefused))

	b.Down()
	fmt.Println("healthy while down:", h.Health() == nil)
	b.Up()

	// Mailer does not look out for duplicates, and this shows it.
	b.DuplicateNext("mailer")
	if err := errors.Join(h.Publisher().Publish(ctx, signUp), b.Wait(ctx)); err != nil {
		log.Fatal(err)
	}
	fmt.Println("welcomes for one user:", len(testbus.Published[Welcomed](b)))
	// Output:
	// refused: true
	// healthy while down: false
	// welcomes for one user: 2
}

func ExampleBus_WithPrefix() {
	broker, ctx := testbus.New(), context.Background()
	todo, shop := broker.WithPrefix("Todo"), broker.WithPrefix("Shop")
	for _, b := range []*testbus.Bus{todo, shop} {
		h, err := hostbuilder.New().AddListeners(listener.Of[Mailer]()).WithBus(b).Start()
		if err != nil {
			log.Fatal(err)
		}
		defer h.Close()
	}

	if err := publisher.New(todo).Publish(ctx, SignedUp{Email: "a@example.com"}, SignedUp{}); err != nil {
		log.Fatal(err)
	}
	fmt.Println("Shop:", shop.Wait(ctx))
	fmt.Println("Todo:", todo.Wait(ctx))
	fmt.Println("welcomed:", len(testbus.Published[Welcomed](todo)), "and", len(testbus.Published[Welcomed](shop)))
	fmt.Println("parked:", todo.Queue("mailer.error").Len(), "and", shop.Queue("mailer.error").Len())
	fmt.Println("first queues:", todo.Queues()[0], "and", broker.Queues()[0])
	// Output:
	// Shop: <nil>
	// Todo: testbus: message "SignedUp" was parked in "mailer.error": "testbus_test.Mailer.Welcome: no address"
	// welcomed: 1 and 0
	// parked: 1 and 0
	// first queues: mailer and Shop.mailer
}
