package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
	"github.com/nijn/nijn/internal/wait"
)

const (
	// A page is what one consumer fetches. Pages grow, up to a quorum queue's
	// largest prefetch, for as long as the bodies stay small.
	firstPage, largestPage = 8, 2000
	pageBytes              = 32 << 20

	browsePoll = 50 * time.Millisecond
	// browseIdle is how long a page may stall before the queue is asked whether more can come.
	browseIdle = time.Second
)

// Browser reads a queue by borrowing its messages, which hides them from other
// readers meanwhile. All that it does not remove goes back when it is closed,
// or its process dies. It is for one goroutine, and does not outlive an outage.
type Browser struct {
	// Total is how many messages were ready when it began. It reads no more than that.
	Total int
	// Shared says that another reader was there, and may hold messages that this one never sees.
	Shared bool

	client   *transport.Client
	queue    string
	conn     *transport.Connection
	others   int // consumers that were there first
	channels []*transport.Channel
	held     int // on the last channel
	read     int
	page     int
	removed  bool
}

// Loan is a [Browser]'s claim on one message.
type Loan struct {
	ch  *transport.Channel
	tag uint64
}

// Browse starts to read a quorum or classic queue. A missing one is [bus.ErrNoRoute].
// Each loan counts towards the queue's delivery limit; nijn's queues have none.
func (a *Admin) Browse(ctx context.Context, queue string) (*Browser, error) {
	conn, err := a.client.Receiving(ctx)
	if err != nil {
		return nil, err
	}
	r := &Browser{client: a.client, queue: queue, conn: conn, page: firstPage}
	// The broker takes a moment to notice that a killed reader has gone.
	state, err := r.awaitConsumers(ctx, 0, browseIdle)
	r.Total, r.others, r.Shared = state.Messages, state.Consumers, state.Consumers > 0
	return r, err
}

// Each calls visit for every message, in no certain order. It holds one page
// of bodies at a time.
func (r *Browser) Each(ctx context.Context, visit func(*bus.Message, Loan) error) error {
	for r.read < r.Total {
		want := min(r.page, r.Total-r.read)
		page, err := r.fetch(ctx, want)
		if err != nil {
			return fmt.Errorf("read queue %q: %w", r.queue, err)
		}
		r.read, r.held = r.read+len(page), r.held+len(page)
		largest := 1
		for i := range page {
			m := r.client.Read(&page[i])
			largest = max(largest, len(m.Body))
			if err := visit(&m, Loan{r.channels[len(r.channels)-1], page[i].DeliveryTag}); err != nil {
				return err
			}
		}
		if len(page) < want {
			r.Shared = true
			break
		}
		r.page = max(1, min(4*r.page, largestPage, pageBytes/largest))
	}
	return nil
}

// fetch cancels its consumer before anything is removed, since each ack would let another message in.
func (r *Browser) fetch(ctx context.Context, want int) ([]amqp.Delivery, error) {
	var ch *transport.Channel
	var deliveries <-chan amqp.Delivery
	tag := rand.Text()
	// For each ack the broker walks the channel's unacknowledged messages, so those are kept few.
	if n := len(r.channels); n > 0 && r.held < largestPage {
		ch = r.channels[n-1]
	}
	err := r.ask(ctx, func() (err error) {
		if ch == nil {
			if ch, err = r.conn.OpenChannel(); err != nil {
				return err
			}
		}
		if err = ch.Qos(want, 0, false); err == nil {
			deliveries, err = ch.Consume(r.client.Names.Full(r.queue), tag, false, false, false, false, nil)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if n := len(r.channels); n == 0 || r.channels[n-1] != ch {
		r.channels, r.held = append(r.channels, ch), 0
	}

	page := make([]amqp.Delivery, 0, want)
	for drained, stalled := false, false; len(page) < want && !stalled; {
		select {
		case d, ok := <-deliveries:
			if !ok {
				return nil, errors.New("the queue or the connection went away")
			}
			page, drained = append(page, d), false
		case <-time.After(browseIdle):
			state, err := r.client.Count(ctx, r.conn, r.queue)
			if err != nil {
				return nil, err
			}
			// Twice in a row, as the last message may be on its way.
			stalled, drained = drained, state.Messages == 0
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if err := r.ask(ctx, func() error { return ch.Cancel(tag, false) }); err != nil {
		return nil, err
	}
	for d := range deliveries {
		page = append(page, d)
	}
	return page, nil
}

// Remove deletes a message from the queue. That is certain once Close has returned nil.
func (r *Browser) Remove(l Loan) error {
	r.removed = true
	if err := l.ch.Ack(l.tag, false); err != nil {
		return fmt.Errorf("remove a message from queue %q: %w", r.queue, err)
	}
	return nil
}

// Close gives back what was not removed, and waits until the queue has it.
func (r *Browser) Close(ctx context.Context) error {
	var err error
	for _, ch := range r.channels {
		err = errors.Join(err, ch.Nack(0, true, true))
	}
	if err == nil {
		// A quorum queue counts a cancelled consumer until all its messages are
		// settled. Closing the channel before that would lose acks.
		var state amqp.Queue
		state, err = r.awaitConsumers(ctx, r.others, browseIdle+time.Duration(r.read)*time.Millisecond/4)
		r.Shared = r.Shared || state.Consumers > 0
	}
	if r.removed {
		wait.For(ctx, 2*browsePoll) // the count proves nothing if another reader left meanwhile
	}
	for _, ch := range r.channels {
		err = errors.Join(err, r.ask(ctx, ch.Close))
	}
	if r.channels = nil; err != nil {
		return fmt.Errorf("give back the messages of queue %q: %w", r.queue, err)
	}
	return nil
}

func (r *Browser) ask(ctx context.Context, f func() error) error {
	ctx, cancel := wait.Bounded(ctx, r.client.Settings().PublishTimeout)
	defer cancel()
	return r.client.Await(ctx, f)
}

func (r *Browser) awaitConsumers(ctx context.Context, atMost int, patience time.Duration) (amqp.Queue, error) {
	for end := time.Now().Add(patience); ; {
		state, err := r.client.Count(ctx, r.conn, r.queue)
		if err != nil || state.Consumers <= atMost || time.Now().After(end) || !wait.For(ctx, browsePoll) {
			return state, err
		}
	}
}
