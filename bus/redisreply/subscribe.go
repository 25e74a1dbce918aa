package redisreply

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/redis/go-redis/v9"
)

const (
	pingInterval = time.Second
	// silenceLimit is how long a subscription may hear nothing, not even a pong, before it counts as lost.
	silenceLimit = 3 * time.Second
)

// staySubscribed logs each outage once, however many tries it takes.
func (l *link) staySubscribed() {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 50*time.Millisecond, 2*time.Second
	down := false
	for {
		err := l.listen(func() {
			l.log.Info("replies go over Redis", "channel", l.channel)
			down = false
			pauses.Reset()
			l.subscribed.Store(true)
			l.tried()
		})
		l.subscribed.Store(false)
		if !down && l.life.Err() == nil {
			l.log.Warn("Redis is unavailable, so replies go the ordinary way until it is back", "cause", err.Error())
		}
		down = true
		l.tried()
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-l.life.Done():
			return
		}
	}
}

// listen serves one subscription until it fails. go-redis would mend it in
// silence, but calls have to know when it is down.
func (l *link) listen(confirmed func()) error {
	ctx, cancel := context.WithCancel(l.life)
	defer cancel()
	sub := l.client.Subscribe(ctx, l.channel)
	l.running.Go(func() { pingThenClose(ctx, sub) })
	for {
		received, err := sub.ReceiveTimeout(ctx, silenceLimit)
		if err != nil {
			return err
		}
		switch m := received.(type) {
		case *redis.Subscription:
			confirmed()
		case *redis.Message:
			l.answer(m.Payload)
		}
	}
}

func pingThenClose(ctx context.Context, sub *redis.PubSub) {
	defer sub.Close()
	for tick := time.Tick(pingInterval); ; {
		select {
		case <-tick:
			_ = sub.Ping(ctx) // the reader notices the silence
		case <-ctx.Done():
			return
		}
	}
}
