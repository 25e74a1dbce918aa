package redisreply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/publisher"
)

// Why [Collect] can fail, other than with the handler's own error.
var (
	// ErrNoRedis says that no Redis is configured, or that the host is not running.
	ErrNoRedis = errors.New("there is no Redis to collect from; set NIJN_REDIS_URL and start the host")
	// ErrNoReply says that Redis had no reply by the time the context ended.
	// The command is still to finish, its reply has expired, or the id is unknown.
	ErrNoReply = errors.New("no reply is kept under this id")
)

const longestPause = 250 * time.Millisecond

// Collect returns the result or the error of a command tagged expires:"never",
// as [publisher.Send] would have. The id is [publisher.CallID] of Send's error.
// Any instance can collect, as often as it likes, until the reply expires.
//
// It waits, through outages of Redis, until ctx ends. After a deadline the
// error matches [publisher.ErrTimeout], and also [ErrNoReply] if Redis was up.
func Collect[R any](ctx context.Context, r *Replies, p *publisher.Publisher, id string) (R, error) {
	reply, err := r.collect(ctx, id)
	if err != nil {
		var none R
		return none, fmt.Errorf("collect the reply to call %.64q: %w", id, err)
	}
	return publisher.Result[R](p, reply)
}

func (r *Replies) collect(ctx context.Context, id string) (bus.Message, error) {
	l := r.link.Load()
	if l == nil {
		return bus.Message{}, ErrNoRedis
	}
	if id == "" || len(id) > bus.MaxName {
		return bus.Message{}, errors.New("that is no call id; pass publisher.CallID of the error from Send")
	}
	last := errors.New("no answer came from Redis")
	// Polling needs no connection of its own, and misses nothing in an outage.
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		payload, err := run(ctx, l, func(ctx context.Context) (string, error) {
			return l.client.Get(ctx, l.names.key(id)).Result()
		})
		switch {
		case err == nil:
			return decode(payload)
		case errors.Is(err, redis.Nil):
			last = ErrNoReply
		case ctx.Err() == nil:
			last = fmt.Errorf("read from Redis: %w", err)
		}
		select {
		case <-time.After(pause):
		case <-l.life.Done():
			return bus.Message{}, bus.ErrClosed
		case <-ctx.Done():
			ended := ctx.Err()
			if errors.Is(ended, context.DeadlineExceeded) {
				ended = publisher.ErrTimeout
			}
			return bus.Message{}, fmt.Errorf("%w: %w", ended, last)
		}
	}
}
