package hostbuilder

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/internal/model/tags"
)

// Queue describes a queue for [Builder.DeclareQueue]. A zero field changes
// nothing; any other wins over the listeners' tags and the config file.
type Queue struct {
	// Concurrency is how many messages one host handles at once.
	Concurrency int
	// Prefetch is how many messages one host may hold unsettled.
	Prefetch int
	// Retry holds the wait before each retry. Empty, but not nil, it means no retries.
	Retry []time.Duration
	Kind  bus.QueueKind
	// Retention bounds a stream. If only one field is set, the other has its default: 7 days, or 10 GiB.
	Retention bus.Retention
	// Ordered hands out one message at a time, across all instances.
	Ordered bool
	// Temporary makes the queue go, with its messages, once it has had no
	// consumer for the temporary expiry.
	Temporary bool
	// NoAck acknowledges each message before it is handled, so none is retried or parked.
	NoAck bool
	// PerInstance gives each host a queue of its own, which goes when the host does.
	PerInstance bool
	// Bindings are added to the listeners' own. An empty Exchange is the bus's.
	Bindings []bus.Binding
	// Batch and Wait gather messages for a method that takes a slice.
	Batch int
	Wait  time.Duration
	// Partition names the field by whose value messages are kept in order.
	Partition string
	// Rate, such as "10/s", and Breaker, such as "5,1m", are written as their tags are. "none" switches one off.
	Rate, Breaker string
	// Timeout bounds each attempt of every handler for events and tasks, but for
	// one that has its own in the config file. [NoTimeout] switches it off.
	Timeout time.Duration
}

// NoTimeout, as [Queue.Timeout], takes away the timeouts that tags have set.
const NoTimeout time.Duration = math.MinInt64

// ExchangeFlag makes an exchange agree with another program that declares it too.
type ExchangeFlag int

// The flags for [Builder.DeclareExchange].
const (
	Transient  ExchangeFlag = iota + 1 // the broker may forget it when it restarts
	AutoDelete                         // the broker deletes it once its last binding has gone
)

// DeclareExchange adds an exchange, which is made at start if it is missing.
// With no flags it is durable.
func (b *Builder) DeclareExchange(name string, kind bus.ExchangeKind, flags ...ExchangeFlag) *Builder {
	e := bus.Exchange{Name: name, Kind: kind, Transient: slices.Contains(flags, Transient), AutoDelete: slices.Contains(flags, AutoDelete)}
	b.declared.Exchanges = append(b.declared.Exchanges, routes.DeclaredExchange{Where: "DeclareExchange", Exchange: e})
	return b
}

// DeclareQueue adds a queue, or changes one that a listener names.
func (b *Builder) DeclareQueue(name string, q Queue) *Builder {
	b.declared.Queues = append(b.declared.Queues, routes.DeclaredQueue{
		Where: "DeclareQueue(" + strconv.Quote(name) + ")", Name: name, Settings: q.asTags(), Bindings: slices.Clone(q.Bindings),
	})
	return b
}

// asTags writes the fields as text, so that code gets the same checks as tags.
func (q Queue) asTags() map[string]string {
	retry := []string{tags.None}
	if len(q.Retry) > 0 {
		retry = nil
	}
	for _, delay := range q.Retry {
		retry = append(retry, delay.String())
	}
	values := map[string]string{}
	put := func(given bool, key, text string) {
		if given {
			values[key] = text
		}
	}
	put(q.Concurrency != 0, "concurrency", strconv.Itoa(q.Concurrency))
	put(q.Prefetch != 0, "prefetch", strconv.Itoa(q.Prefetch))
	put(q.Retry != nil, "retry", strings.Join(retry, ","))
	put(q.Kind != "", "kind", string(q.Kind))
	put(q.Retention != bus.Retention{}, "retention", tags.Retention(q.Retention).String())
	put(q.Batch != 0, "batch", strconv.Itoa(q.Batch))
	put(q.Wait != 0, "wait", q.Wait.String())
	put(q.Partition != "", "partition", q.Partition)
	put(q.Rate != "", "rate", q.Rate)
	put(q.Breaker != "", "breaker", q.Breaker)
	put(q.Timeout != 0, "timeout", q.Timeout.String())
	put(q.Timeout == NoTimeout, "timeout", tags.None)
	put(q.Ordered, "ordered", "true")
	put(q.Temporary, "durable", "false")
	put(q.NoAck, "ack", "false")
	put(q.PerInstance, "instance", "true")
	return values
}
