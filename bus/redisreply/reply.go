package redisreply

import (
	"context"
	"maps"
	"time"

	"github.com/nijn/nijn/bus"
)

const (
	// Redis cuts off a subscriber whose backlog passes 32 MB, after it has
	// counted it as a receiver. Large replies are safer with the broker.
	maxPublishedBody = 64 << 10
	// rest is how long Redis is left alone after a failure, so that not every reply waits for it.
	rest = time.Second
)

// Reply implements [bus.Bus]. The reply's headers [bus.HeaderReplyVia] and
// [bus.HeaderWaitsUntil], copied from the request, say where to publish it and
// whether to keep it.
func (r *Replies) Reply(ctx context.Context, replyTo string, reply bus.Message) error {
	channel, _ := reply.Headers.Text(bus.HeaderReplyVia)
	_, neverExpires := reply.Headers[bus.HeaderWaitsUntil]
	l := r.link.Load()
	if l == nil || channel == "" && !neverExpires {
		return r.under.Reply(ctx, replyTo, reply)
	}
	reply.Headers = maps.Clone(reply.Headers)
	delete(reply.Headers, bus.HeaderReplyVia)
	delete(reply.Headers, bus.HeaderWaitsUntil)
	if err := reply.Check(r.Settings().MaxBody); err != nil {
		return err
	}
	if neverExpires {
		// Even if a receiver is counted, that call may have just timed out.
		// It comes last, so that a caller who still waits is not held up.
		defer l.store(ctx, &reply)
	}
	if l.publish(ctx, channel, &reply) {
		return nil
	}
	return r.under.Reply(ctx, replyTo, reply)
}

// publish reports whether Redis handed the reply to a subscriber.
func (l *link) publish(ctx context.Context, channel string, reply *bus.Message) bool {
	// An envelope has no place for headers, whose types JSON would lose.
	if !l.names.owns(channel) || len(reply.Body) > maxPublishedBody || !allText(reply.Headers) {
		return false
	}
	if at := l.failedAt.Load(); !l.subscribed.Load() || at != nil && time.Since(*at) < rest {
		return false
	}
	payload, err := encode(reply)
	if err != nil {
		return false
	}
	wait, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	receivers, err := run(wait, l, func(ctx context.Context) (int64, error) {
		return l.client.Publish(ctx, channel, payload).Result()
	})
	if err != nil {
		if ctx.Err() == nil && l.failedAt.Swap(new(time.Now())) == nil {
			l.log.WarnContext(ctx, "Redis did not take a reply, so it goes the ordinary way", "cause", err.Error())
		}
		return false
	}
	l.failedAt.Store(nil)
	return receivers > 0
}

// store keeps the reply for Collect. If Redis is slow, it goes on in the background.
func (l *link) store(ctx context.Context, reply *bus.Message) {
	id := reply.CorrelationID
	report := func(err error) {
		l.log.WarnContext(ctx, "Redis did not keep a reply, so it cannot be collected later", "call", id, "cause", err.Error())
	}
	payload, err := encode(reply)
	if err != nil {
		report(err)
		return
	}
	done := make(chan struct{})
	err = l.spawn(func(ctx context.Context) {
		defer close(done)
		if err := l.client.Set(ctx, l.names.key(id), payload, l.keep).Err(); err != nil {
			report(err)
		}
	})
	if err != nil {
		report(err)
		return
	}
	select {
	case <-done:
	case <-time.After(l.timeout):
	case <-ctx.Done():
	}
}
