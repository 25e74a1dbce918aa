package listener_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

type DoorOpened struct {
	publisher.DomainEvent `topic:"door.opened"`
	Door                  string
}

// deliver runs a service on a test bus until it has dealt with the messages.
func deliver(service *hostbuilder.Builder, msgs ...publisher.Message) {
	b, ctx := testbus.New(), context.Background()
	h, err := service.WithBus(b).Start()
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(h.Publisher().Publish(ctx, msgs...), b.Wait(ctx), h.Close()); err != nil {
		fmt.Println(err)
	}
}

type Guard struct {
	_ listener.Queue              `queue:"guard"`
	_ listener.Topic[DoorOpened]  // under the event's own topic
	_ listener.Topic[bus.Message] `topic:"door.*, window.#"`
}

func (*Guard) OnDoor(e DoorOpened)      { fmt.Println("checking the", e.Door, "door") }
func (*Guard) OnAnything(m bus.Message) { fmt.Println("noted", m.Name, string(m.Body)) }

func ExampleTopic() {
	deliver(hostbuilder.New().AddListeners(listener.Of[Guard]()), DoorOpened{Door: "back"})
	// Output:
	// checking the back door
	// noted DoorOpened {"Door":"back"}
}

type Greeting string

type Porter struct {
	_ listener.Queue `queue:"porter" scope:"message"`
	_ listener.Topic[DoorOpened]

	greeting Greeting
	greeted  int
}

func NewPorter(g Greeting) *Porter { return &Porter{greeting: g} }

func (p *Porter) Greet(DoorOpened) {
	p.greeted++
	fmt.Println(p.greeting, p.greeted)
}

// With scope:"message", the constructor runs for each message.
func ExampleOfFunc() {
	service := hostbuilder.New().
		AddListeners(listener.OfFunc(NewPorter)).
		RegisterDependencies(fx.Supply(Greeting("welcome")))
	deliver(service, DoorOpened{}, DoorOpened{})
	// Output:
	// welcome 1
	// welcome 1
}

type Alarm struct {
	_ listener.Queue `queue:"alarm" retry:"1s,1m"`
	_ listener.Topic[DoorOpened]
}

func (*Alarm) Ring(ctx context.Context, _ DoorOpened) error {
	attempt := listener.Delivery(ctx).Attempt
	fmt.Println("attempt", attempt)
	if attempt < 3 {
		return errors.New("the bell is stuck")
	}
	return nil
}

// A failed event comes back after each delay, which the test bus skips.
func ExampleDelivery() {
	deliver(hostbuilder.New().AddListeners(listener.Of[Alarm]()), DoorOpened{})
	// Output:
	// attempt 1
	// attempt 2
	// attempt 3
}

func Example_listenFrom() {
	for _, from := range []time.Duration{-time.Hour, time.Hour} {
		fmt.Println("from", from)
		deliver(hostbuilder.New().AddListeners(listener.Of[Guard]()).ListenFrom(time.Now().Add(from)), DoorOpened{Door: "front"})
	}
	// Output:
	// from -1h0m0s
	// checking the front door
	// noted DoorOpened {"Door":"front"}
	// from 1h0m0s
}

type Unlock struct {
	publisher.DomainTask `queue:"locks"`
	Door                 string
}

type Locksmith struct {
	_ listener.Task[Unlock] `method:"Check" step:"1"`
	_ listener.Task[Unlock] `method:"Open" step:"2"`
}

func (*Locksmith) Check(t Unlock) error {
	if t.Door == "vault" {
		return listener.Stop("not that one")
	}
	return nil
}

func (*Locksmith) Open(t Unlock) { fmt.Println("opened the", t.Door, "door") }

func ExampleTask() {
	deliver(hostbuilder.New().AddListeners(listener.Of[Locksmith]()), Unlock{Door: "front"})
	// Output: opened the front door
}

func ExampleStop() {
	deliver(hostbuilder.New().AddListeners(listener.Of[Locksmith]()), Unlock{Door: "vault"}, Unlock{Door: "back"})
	// Output: opened the back door
}

func ExampleMiddleware() {
	announce := func(ctx context.Context, c listener.Call, next func(context.Context) error) error {
		fmt.Println("calling", c.Handler)
		return next(ctx)
	}
	deliver(hostbuilder.New().AddListeners(listener.Of[Locksmith]()).UseHandlerMiddleware(announce), Unlock{Door: "side"})
	// Output:
	// calling listener_test.Locksmith.Check
	// calling listener_test.Locksmith.Open
	// opened the side door
}

type Logbook struct {
	_ listener.Queue             `queue:"logbook"`
	_ listener.Topic[DoorOpened] `batch:"2" wait:"100ms"`
}

func (*Logbook) Write(events []DoorOpened) { fmt.Println("writing", len(events)) }

func Example_batch() {
	deliver(hostbuilder.New().AddListeners(listener.Of[Logbook]()), DoorOpened{}, DoorOpened{}, DoorOpened{})
	// Output:
	// writing 2
	// writing 1
}

type Doorman struct {
	_ listener.Queue             `queue:"doorman"`
	_ listener.Topic[DoorOpened] `partition:"Door"`
}

func (*Doorman) Close(e DoorOpened) { fmt.Println("closing", e.Door) }

// Different doors are handled at once, and each door's events in order.
func Example_partition() {
	deliver(hostbuilder.New().AddListeners(listener.Of[Doorman]()), DoorOpened{Door: "front"}, DoorOpened{Door: "back"})
	// Unordered output:
	// closing front
	// closing back
}
