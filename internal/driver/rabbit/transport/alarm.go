package transport

import (
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"io"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/wait"
)

// In an alarm, RabbitMQ blocks a connection once it has read the headers of a
// message from it. A message with no body is complete by then, and is stored.
// That is how a process that stops leaves its last few bytes of state: folded
// into the headers of the only message on a new connection.

const (
	// These are stored on brokers.
	foldedName             = "nijn.Folded"
	headerName, headerBody = "nijn-name", "nijn-body"

	alarmLookEvery = 20 * time.Millisecond
)

// Blocked reports whether the broker has said that it takes no publishes.
func (b *Client) Blocked() bool {
	conn, _ := b.sending.now()
	return conn != nil && conn.alarm.Load() != nil
}

// UntilBlocked returns a context that also ends when the broker blocks publishers.
func (b *Client) UntilBlocked(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	b.Spawn(func() {
		for !b.Blocked() && wait.For(ctx, alarmLookEvery) {
		}
		cancel()
	})
	return ctx, cancel
}

// UntilOverdue returns a context that also ends after the publish timeout, not
// counting an alarm. What was sent before one is stored after it, so giving up
// and sending again would store it twice.
func (b *Client) UntilOverdue(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	b.Spawn(func() {
		for since := time.Now(); time.Since(since) < b.settings.PublishTimeout && wait.For(ctx, alarmLookEvery); {
			if b.Blocked() {
				since = time.Now()
			}
		}
		cancel()
	})
	return ctx, cancel
}

// PublishLast stores a body in a queue, even during an alarm. It is for a
// process that is stopping. The queue's readers pass each delivery to [Client.Unfold].
func (b *Client) PublishLast(ctx context.Context, m bus.Message) error {
	unblocked, cancel := b.UntilBlocked(ctx)
	defer cancel()
	err := b.Publish(unblocked, m)
	blocked, _ := b.sending.now()
	if err == nil || blocked == nil || unblocked.Err() == nil || ctx.Err() != nil {
		return err
	}

	folded := fold(m)
	if err := b.Names.Check(&folded, b.settings.MaxBody); err != nil {
		return err
	}
	conn, err := b.dial(ctx, blocked.address, "stopping")
	if err != nil {
		return err
	}
	defer conn.socket.Close() // the broker would not read a goodbye
	s := b.newShipment([]bus.Message{folded})
	return s.result(b.sendAlone(ctx, conn, s))
}

func fold(m bus.Message) bus.Message {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, _ = w.Write(m.Body) // a buffer takes everything
	_ = w.Close()
	return bus.Message{RoutingKey: m.RoutingKey, Name: foldedName, Headers: bus.Headers{headerName: m.Name, headerBody: packed.Bytes()}}
}

// Unfold gives d the type and body that [Client.PublishLast] was given. Any other delivery stays as it is.
func (b *Client) Unfold(d *amqp.Delivery) {
	if d.Type != foldedName {
		return
	}
	name, _ := d.Headers[headerName].(string)
	packed, _ := d.Headers[headerBody].([]byte)
	r, err := zlib.NewReader(bytes.NewReader(packed))
	if err != nil {
		return
	}
	if body, err := io.ReadAll(io.LimitReader(r, int64(b.settings.MaxBody))); errors.Join(err, r.Close()) == nil {
		d.Type, d.Body = name, body
	}
}
