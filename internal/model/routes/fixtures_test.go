package routes_test

import (
	"context"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type (
	Placed struct {
		publisher.DomainEvent `topic:"order.placed"`
	}
	Tax struct {
		publisher.DomainCommand[int] `queue:"tax"`
	}
	Ping struct {
		publisher.DomainCommand[struct{}] `queue:"tax"`
	}
	Homeless struct{ publisher.DomainCommand[int] }
	Untagged struct{ publisher.DomainEvent }
	Keyed    struct{ publisher.DomainEvent }
	Misspelt struct {
		publisher.DomainEvent `topik:"a"`
	}
)

func (Keyed) RoutingKey() string { return "k" }

// A type declared in a test can have no methods of its own, so it embeds these.
type (
	on[E any]     struct{}
	answer[C any] struct{}
	both[E any]   struct{}
	onPing        struct{}
	extraArgument struct{}
	contextLast   struct{}
)

func (on[E]) On(context.Context, E) error                { return nil }
func (answer[C]) Answer(context.Context, C) (int, error) { return 0, nil }
func (both[E]) First(E)                                  {}
func (both[E]) Second(*E)                                {}
func (onPing) Ping(*Ping)                                {}
func (extraArgument) On(Placed, int)                     {}
func (contextLast) On(Placed, context.Context)           {}

// events and commands are whole listeners, for a test to embed or to clash with.
type events struct {
	_ listener.Queue `queue:"q" concurrency:"4" retry:"60s"`
	_ listener.Topic[Placed]
	on[Placed]
}

type commands struct {
	_ listener.Command[Tax]
	answer[Tax]
}

type unmarkedCommand struct{ events }

func (unmarkedCommand) Calculate(Tax) int { return 0 }

type unmarkedRaw struct{ events }

func (*unmarkedRaw) Audit(*bus.Message) {}

// tied has methods of its own, so that a second mistake about them would show.
type tied[M any] struct {
	_ listener.Queue `queue:"q"`
	_ listener.Topic[M]
}

func (tied[M]) First(M)   {}
func (tied[M]) Second(*M) {}

type misnamed struct {
	_ listener.Queue         `queue:"q"`
	_ listener.Topic[Placed] `method:"OnPlcaed"`
}

func (misnamed) OnPlaced(Placed) {}

type markerless struct{}

func (markerless) On(Placed) {}
