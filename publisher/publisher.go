// Package publisher sends events, tasks and commands.
//
// Embed [DomainEvent], [DomainTask] or [DomainCommand] in a struct to make it a message, then
// hand it to [Publisher.Publish] or [Send]. A listener gets its *Publisher by
// injection. A program that only sends makes one with [New].
//
// Called with a handler's context, both carry that message's correlation id on.
package publisher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/envelope"
)

// Publisher sends messages on a bus. It is safe for concurrent use.
type Publisher struct {
	bus      bus.Bus
	settings bus.Settings
	log      *slog.Logger
	bodies   *codec.Set
	errors   envelope.Codec
	// unheard holds the names of the events that were logged as reaching no queue.
	unheard   *sync.Map
	callbacks *callbacks
	router    *router
	outbox    delivery.Attachment

	exchange, topic, queue string
	correlationID          string
	timeout                time.Duration
	due                    func(now time.Time) time.Time // nil unless messages are to wait
	scheduleID             string
	headers                bus.Headers
	middleware             []Middleware
	err                    error // from a bad option; every call returns it
}

// New returns a publisher on b. Whoever made b closes it.
func New(b bus.Bus) *Publisher {
	p := &Publisher{bus: b, settings: b.Settings().WithDefaults(), log: slog.Default(), unheard: new(sync.Map), callbacks: new(callbacks)}
	p.bodies = codec.New(p.settings)
	Routes(p.settings.Routes...)(p)
	return p
}

// With returns a copy of p with the options applied. It is cheap enough to call for each message.
func (p *Publisher) With(opts ...Option) *Publisher {
	q := *p
	for _, apply := range opts {
		apply(&q)
	}
	return &q
}

// encode fills in what all kinds of message have in common.
func (p *Publisher) encode(out *bus.Message, msg any, now time.Time) (*codec.Message, error) {
	if p.err != nil {
		return nil, p.err
	}
	v := reflect.ValueOf(msg)
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, errors.New("the message is nil")
	}
	t, err := p.bodies.Message(v.Type())
	if err != nil {
		return nil, err
	}
	t = p.router.apply(t)
	c := p.bodies.Writer(t.Body)
	if out.Body, err = c.Encode(t.Body, msg); err != nil {
		return nil, fmt.Errorf("encode the body: %w", err)
	}
	out.Name, out.ID = cmp.Or(p.outbox.MessageName, t.Names[0]), cmp.Or(p.outbox.MessageID, uuid.NewString())
	out.ContentType, out.Timestamp = c.ContentType(out.Body), now
	out.Headers = bus.Headers{bus.HeaderTime: now.UnixNano()}
	maps.Copy(out.Headers, p.headers)
	return t, nil
}

// withTimeout applies the [Timeout] option.
func (p *Publisher) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if p.timeout > 0 {
		return context.WithTimeout(ctx, p.timeout)
	}
	return ctx, func() {}
}

// inherited returns the correlation id for a message sent under ctx, if there is one.
func (p *Publisher) inherited(ctx context.Context) string {
	if p.correlationID != "" {
		return p.correlationID
	}
	if d := delivery.From(ctx); d != nil {
		return d.CorrelationID()
	}
	return ""
}
