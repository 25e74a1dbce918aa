// Package mistakes is read by both the host's checks and the analyzer. A
// comment that starts with "want" holds words of the mistake on its line.
package mistakes

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/nijn/nijn/bus"
	_ "github.com/nijn/nijn/bus/protobuf"
	"github.com/nijn/nijn/internal/dev/shoppb"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type Placed struct {
	publisher.DomainEvent `topic:"order.placed"`
	At                    time.Time
	ByTime                map[time.Time][]byte
	Extra                 any
}

type Alias = Placed

type Tax struct {
	publisher.DomainCommand[int] `queue:"tax"`
}

type Box[K, V any] struct {
	publisher.DomainEvent `topic:"box"`
	Key                   K
	Value                 V
}

type Misspelt struct {
	publisher.DomainEvent `topik:"a"` // want rename "topik"
}

type Unsendable struct {
	publisher.DomainTask `queue:"amq.q"`                    // want the broker keeps
	Done                 <-chan struct{}                    // want <-chan struct {}
	Hook                 func(byte, ...any) (rune, error)   // want func(uint8, ...interface {})
	Inner                struct{ Body io.Reader }           // want Inner.Body
	ByPoint              map[struct{ X, Y int }]string      // want keys of type
	Closer               interface{ Close(force bool) int } // want the interface
	Skipped              func()                             `json:"-"`
}

type Paid struct {
	publisher.DomainCommand[*shoppb.Receipt] `queue:"paid" codec:"protobuf"`
	*shoppb.Order
}

type Padded struct { // want exactly one field
	publisher.DomainEvent `topic:"padded" codec:"protobuf"`
	*shoppb.Order
	Note string
}

type PlainResult struct { // want cannot carry its result
	publisher.DomainCommand[string] `queue:"plain" codec:"protobuf"`
	*shoppb.Order
}

type BadResult struct {
	publisher.DomainCommand[[]complex64] `queue:"r"` // want result []complex64
}

type Pointed struct {
	*publisher.DomainEvent // want embedded by pointer
}

type Both struct { // want embeds both
	publisher.DomainEvent
	publisher.DomainTask
}

type Keyed struct{ publisher.DomainEvent }

func (Keyed) RoutingKey() []byte { return nil } // want wrong shape

type Tags struct {
	_ listener.Queue         `qeue:"q"`                   // want rename "qeue"
	_ listener.Topic[Alias]  `topic:"order.*"`            // is right
	_ listener.Topic[Placed] `topic:"order.a*"`           // want order.a*
	_ listener.Command[Tax]  `prefetch:"ten"`             // want not a number
	_ listener.Command[Tax]  `inbox:"yes" queue:"second"` // want inbox is "yes"
	_ listener.Sends[*Tax]   `queue:"x"`                  // want takes no tag
	_ listener.Sends[int]    // want it is not a message
	_ listener.Sends[Misspelt]

	log   *slog.Logger `inject:""` // want unexported field
	Store io.Writer    `injet:""`  // want rename "injet"
}

func (*Tags) On(context.Context, []*Alias) error { return nil }
func (*Tags) Calculate(Tax) (int, error)         { return 0, nil }

type Methods struct {
	_ listener.Queue                      `queue:"m"`
	_ listener.Topic[Placed]              // want wrong parameters
	_ listener.Topic[Box[Placed, []byte]] // want no exported method
	_ listener.Command[Tax]               // want wrong result type
	_ listener.Task[Keyed]                // want is an event, not a task
	*slog.Logger
}

func (Methods) On(Placed, context.Context, ...string) {}
func (Methods) Calculate(*Tax) (string, error)        { return "", nil }
func (Methods) Audit(bus.Message)                     {} // want has no marker

type base struct {
	_ listener.Topic[Placed] `method:"OnPlcaed"` // want write method:"OnPlaced"
}

type Derived struct{ base } // want no Queue marker

func (Derived) OnPlaced(Placed) {}

type TwoWays struct {
	_ listener.Queue        `queue:"two" concurrency:"2"` // want declared in two ways
	_ listener.Command[Tax] `queue:"two" concurrency:"3"`
}

func (TwoWays) Calculate(Tax) int { return 0 }

type Generic[E, F any] struct {
	_ listener.Queue    `queue:"g"`
	_ listener.Topic[E] // want no exported method
}

type Job[T any] struct{ publisher.DomainTask }

type Timed struct {
	_ listener.Task[Job[int]]    `queue:"t1" name:"A" cron:"0 25 * * *" zone:"UTC"`         // want is not valid
	_ listener.Task[Job[int]]    `queue:"t2" name:"A" cron:"0 0 30 2 *"`                    // want never fires
	_ listener.Task[Job[int]]    `queue:"t3" name:"A" cron:"@daily" zone:"Europe/Amsterdm"` // want which is unknown
	_ listener.Task[Job[int]]    `queue:"t4" name:"A" rate:"10"`                            // want write a rate such as
	_ listener.Task[Job[int]]    `queue:"t5" name:"A" breaker:"1m"`                         // want not a number and a duration
	_ listener.Task[Job[bool]]   `queue:"t6" name:"A" breaker:"5,1m" ordered:"true"`        // want could try no other message
	_ listener.Task[Job[string]] `queue:"t7" name:"A" zone:"UTC"`                           // want a zone but no cron
	_ listener.Task[Job[int]]    `queue:"t8" name:"A" cron:"30 2 * * *" zone:"Australia/Lord_Howe" rate:"1/h" breaker:"5,1m" timeout:"2h"`
	_ listener.Command[Tax]      `queue:"t9" timeout:"1s"` // want timeout is for events and tasks
}

func (Timed) Run(Job[int])      {}
func (Timed) Ordered(Job[bool]) {}
func (Timed) Zoned(Job[string]) {}
func (Timed) Calculate(Tax) int { return 0 }

type Markerless struct{} // want has no marker

type Sender struct{ _ listener.Sends[Placed] }

var Listeners = []listener.Definition{
	listener.Of[Tags](), listener.Of[*Methods](), listener.Of[Derived](), listener.Of[TwoWays](),
	listener.Of[Generic[Placed, int]](), listener.Of[Markerless](), listener.Of[Timed](),
	listener.Of[string](), // want has to be a struct
	listener.OfFunc(nil),  // want it is nil
	listener.OfFunc(func() (*Sender, bool) { return nil, false }), // want only an error may follow
}

var Messages = []any{Placed{}, Tax{}, Misspelt{}, Unsendable{}, Paid{}, Padded{}, PlainResult{}, BadResult{}, Pointed{}, Both{}, Keyed{}}
