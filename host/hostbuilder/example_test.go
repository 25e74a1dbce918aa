package hostbuilder_test

import (
	"context"
	"fmt"
	"log"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

type Greet struct {
	publisher.DomainCommand[string] `queue:"greeter"`
	Name                            string
}

type Greeting string

type Greeter struct {
	_ listener.Command[Greet]

	Greeting Greeting `inject:""`
}

func (g *Greeter) Greet(c Greet) (string, error) { return string(g.Greeting) + ", " + c.Name, nil }

func ExampleBuilder_Start() {
	h, err := hostbuilder.New().
		AddListeners(listener.Of[Greeter]()).
		RegisterDependencies(fx.Supply(Greeting("Hello"))).
		WithBus(testbus.New()). // without this line, the host runs on RabbitMQ
		Start()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(publisher.Send(context.Background(), h.Publisher(), Greet{Name: "world"}))
	if err := h.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: Hello, world <nil>
}

func ExampleBuilder_CreateHost() {
	_, err := hostbuilder.New().WithBus(testbus.New()).WithQueueKind("lazy").CreateHost()
	fmt.Println(err)
	// Output:
	// nijn: 1 mistake:
	//   WithQueueKind: there is no such kind
	//     have: "lazy"
	//     fix:  write one of: quorum, classic
}

func ExampleBuilder_WithConfigFile() {
	memory := testbus.New()
	h, err := hostbuilder.New().
		AddListeners(listener.Of[Greeter]()).
		RegisterDependencies(fx.Supply(Greeting("Hello"))).
		WithConfigFile("testdata/nijn.yaml"). // binds the queue audit-trail to the exchange audit
		WithBus(memory).                      // the file's address and prefix give way to this bus
		Start()
	if err != nil {
		log.Fatal(err)
	}
	err = memory.Publish(context.Background(), bus.Message{Exchange: "audit", Body: []byte("{}")})
	fmt.Println(memory.Queue("audit-trail").Len(), err)
	if err := h.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: 1 <nil>
}
