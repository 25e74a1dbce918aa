package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

//go:generate go run wide_generate.go

const (
	databaseWait = time.Millisecond
	customers    = 1000
)

func (o order) payload() order { return o }

// counter is the part of a listener that reports each order as handled.
type counter struct{ handle func(order) }

func (c *counter) use(handle func(order)) { c.handle = handle }

// counts gives a listener a handler that only reports.
type counts[E interface{ payload() order }] struct{ counter }

func (c *counts[E]) On(e E) { c.handle(e.payload()) }

type reporter[T any] interface {
	*T
	use(func(order))
}

func counting[T any, P reporter[T]](handle func(order)) listener.Definition {
	return listener.OfFunc(func() *T {
		l := new(T)
		P(l).use(handle)
		return l
	})
}

func only[T any, P reporter[T]](_ int, handle func(order)) []listener.Definition {
	return []listener.Definition{counting[T, P](handle)}
}

func ignore(order) {}

// chain has the last step report, so an order counts once it has been through them all.
func chain(size int, handle func(order)) []listener.Definition {
	definitions := []listener.Definition{steps[len(steps)-1](handle)}
	for _, step := range steps[:size-1] {
		definitions = append(definitions, step(ignore))
	}
	return definitions
}

func patterns(size int, handle func(order)) []listener.Definition {
	return []listener.Definition{patterned[size](handle)}
}

type plainListener struct {
	_ listener.Queue `queue:"events"`
	_ listener.Topic[orderPlaced]
	counts[orderPlaced]
}

type perMessage struct {
	_ listener.Queue `queue:"events" scope:"message"`
	_ listener.Topic[orderPlaced]
	counts[orderPlaced]
}

type streamReader struct {
	_ listener.Queue `queue:"history" kind:"stream"`
	_ listener.Topic[orderPlaced]
	counts[orderPlaced]
}

type flaky struct {
	_ listener.Queue `queue:"events" retry:"100ms"`
	_ listener.Topic[orderPlaced]
	counter
}

func (l *flaky) On(ctx context.Context, e orderPlaced) error {
	if listener.Delivery(ctx).Attempt == 1 {
		return errors.New("the database is away")
	}
	l.handle(e.order)
	return nil
}

type batched struct {
	_ listener.Queue              `queue:"events"`
	_ listener.Topic[orderPlaced] `batch:"100" wait:"20ms"`
	counter
}

func (l *batched) On(batch []orderPlaced) {
	time.Sleep(databaseWait)
	for _, e := range batch {
		l.handle(e.order)
	}
}

type customerOrdered struct {
	publisher.DomainEvent `topic:"order.placed"`
	CustomerID            int64
	order
}

type partitioned struct {
	_ listener.Queue `queue:"events" partition:"CustomerID"`
	_ listener.Topic[customerOrdered]
	counts[customerOrdered]
}

type part struct {
	Name  string
	Parts []part
}

type assembled struct {
	publisher.DomainEvent `topic:"order.assembled"`
	Part                  part
	order
}

type nestedListener struct {
	_ listener.Queue `queue:"events"`
	_ listener.Topic[assembled]
	counts[assembled]
}

type outOfStock struct{ ID int64 }

func (*outOfStock) Error() string { return "out of stock" }
func init()                       { exceptions.Register[*outOfStock]("bench.OutOfStock") }

type quoting struct {
	_ listener.Command[priceOrder]

	refuse bool
}

func (l *quoting) Price(c priceOrder) (order, error) {
	if l.refuse {
		return order{}, &outOfStock{c.ID}
	}
	return c.order, nil
}

func placed(int) func(order) publisher.Message {
	return func(o order) publisher.Message { return orderPlaced{order: o} }
}

func byCustomer(int) func(order) publisher.Message {
	return func(o order) publisher.Message { return customerOrdered{CustomerID: o.ID % customers, order: o} }
}

func padded(bytes int) func(int) func(order) publisher.Message {
	return func(int) func(order) publisher.Message {
		note := strings.Repeat("x", bytes)
		return func(o order) publisher.Message {
			o.Note = note
			return orderPlaced{order: o}
		}
	}
}

func nested(depth int) func(order) publisher.Message {
	var root part
	for range depth {
		root = part{"bracket", []part{root}}
	}
	return func(o order) publisher.Message { return assembled{Part: root, order: o} }
}
