package redisreply_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nijn/nijn/bus/redisreply"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

type Greet struct {
	publisher.DomainCommand[string] `queue:"greetings"`
	Name                            string
}

type Greeter struct {
	_ listener.Command[Greet]
}

func (*Greeter) Greet(c Greet) string { return "Hello, " + c.Name }

// The handler and the caller are the same with Redis and without it. Here
// there is none, so the reply goes the ordinary way; WithRedisURL would change that.
func ExampleModule() {
	h, err := hostbuilder.New().WithBus(testbus.New()).
		AddListeners(listener.Of[Greeter]()).
		RegisterDependencies(redisreply.Module()).
		Start()
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()

	fmt.Println(publisher.Send(context.Background(), h.Publisher(), Greet{Name: "world"}))
	// Output: Hello, world <nil>
}
