// Package admin looks at a RabbitMQ broker and repairs it, for the nijn tool.
//
// Start with [New]. It counts and browses queues, compares a topology with the
// broker and removes bindings. No service links it.
package admin

import (
	"context"

	"github.com/nijn/nijn/internal/driver/rabbit/transport"
)

// Admin has connections of its own, which it opens on first use.
type Admin struct{ client *transport.Client }

// New checks c. The caller closes the result.
func New(c transport.Config) (*Admin, error) {
	client, err := transport.New(c)
	if err != nil {
		return nil, err
	}
	return &Admin{client}, nil
}

// Close closes its connections.
func (a *Admin) Close() error { return a.client.Close() }

// Count returns how many messages wait in a queue, and how many consumers it
// has. A missing queue is [bus.ErrNoRoute].
func (a *Admin) Count(ctx context.Context, queue string) (ready, consumers int, err error) {
	conn, err := a.client.Receiving(ctx)
	if err != nil {
		return 0, 0, err
	}
	state, err := a.client.Count(ctx, conn, queue)
	return state.Messages, state.Consumers, err
}
