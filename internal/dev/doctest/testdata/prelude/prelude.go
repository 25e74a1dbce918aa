// Package prelude declares the names that samples use without introducing them.
// A sample may declare any of them again.
package prelude

import (
	"context"
	"net/http"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/nijn/nijn/bus/redisreply"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

type OrderPlaced struct {
	publisher.DomainEvent `topic:"order.placed"`
	ID                    int64
}

type InvoiceSent struct {
	publisher.DomainEvent `topic:"invoice.sent"`
}

type CalculateTax struct {
	publisher.DomainCommand[Tax] `queue:"tax"`
	Zip                          string
}

type Tax struct{ Cents int64 }

var (
	ctx     context.Context
	t       *testing.T
	b       *testbus.Bus
	builder *hostbuilder.Builder
	h       *host.MicroserviceHost
	p       *publisher.Publisher
	mux     *http.ServeMux
	client  *redis.Client
	replies *redisreply.Replies
)
