package publisher_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

type ParcelShipped struct {
	publisher.DomainEvent
	Country string
}

func (e ParcelShipped) RoutingKey() string { return "parcel.shipped." + e.Country }

type QuotePostage struct {
	publisher.DomainCommand[int] `queue:"postage" timeout:"2s"`
	Grams                        int
}

type PostOffice struct {
	_ listener.Queue                `queue:"post"`
	_ listener.Topic[ParcelShipped] `topic:"parcel.shipped.*"`
	_ listener.Command[QuotePostage]
}

func (*PostOffice) OnShipped(ctx context.Context, _ ParcelShipped) {
	d := listener.Delivery(ctx)
	fmt.Println(d.RoutingKey, d.Headers["carrier"])
}

func (*PostOffice) Quote(c QuotePostage) int { return 100 + c.Grams/10 }

func startPostOffice() (*testbus.Bus, *host.MicroserviceHost) {
	b := testbus.New()
	h, err := hostbuilder.New().AddListeners(listener.Of[PostOffice]()).WithBus(b).Start()
	if err != nil {
		log.Fatal(err)
	}
	return b, h
}

func ExamplePublisher_Publish() {
	b, h := startPostOffice()
	defer h.Close()
	ctx := context.Background()

	p := publisher.New(b).With(publisher.Header("carrier", "pigeon"))
	err := p.Publish(ctx, ParcelShipped{Country: "nl"}, ParcelShipped{Country: "be"})
	fmt.Println(errors.Join(err, b.Wait(ctx)))
	// Output:
	// parcel.shipped.nl pigeon
	// parcel.shipped.be pigeon
	// <nil>
}

func ExampleSend() {
	b, h := startPostOffice()
	defer h.Close()
	ctx, p := context.Background(), publisher.New(b)

	fmt.Println(publisher.Send(ctx, p, QuotePostage{Grams: 250}))

	_, err := publisher.Send(ctx, p.With(publisher.Queue("nowhere")), QuotePostage{})
	fmt.Println(errors.Is(err, publisher.ErrNoRoute))
	// Output:
	// 125 <nil>
	// true
}

func ExampleSendFunc() {
	_, h := startPostOffice()
	defer h.Close() // waits for the callback

	err := publisher.SendFunc(context.Background(), h.Publisher(), QuotePostage{Grams: 50}, func(cents int, err error) {
		fmt.Println(cents, err)
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 105 <nil>
}

// Estimate belongs to someone else, and knows nothing of the post office.
type Estimate struct {
	publisher.DomainCommand[int]
	Grams int
}

func ExampleRoutes() {
	b, h := startPostOffice()
	defer h.Close()

	p := publisher.New(b).With(publisher.Routes(bus.Route{Message: "Estimate", Queue: "postage", Name: "QuotePostage"}))
	fmt.Println(publisher.Send(context.Background(), p, Estimate{Grams: 900}))
	// Output: 190 <nil>
}
