package intake

import (
	"context"
	"time"
)

// followEvery is how soon a stream's retries follow a change of its reader.
const followEvery = 100 * time.Millisecond

// wantsRetries reports whether this instance is to read the queue through which
// a stream's events come back. Where they run one after another, only the stream's reader does.
func (q *queue) wantsRetries() bool { return !q.route.InPlace || !q.own.State().Standby }

func (q *queue) openRetries(ctx context.Context) (*source, error) {
	return q.open(ctx, q.subscription(q.route.Returns), role{passing: q.route.InPlace})
}

// followRetries reads that queue for as long as this instance is to.
func (q *queue) followRetries() {
	if !q.route.InPlace {
		q.pump(q.retries)
		return
	}
	for next := q.retries; ; next = nil {
		s := next
		if s == nil && q.await(followEvery, q.wantsRetries) {
			s = q.insist("read the stream's retries", q.openRetries)
		}
		if s == nil {
			return
		}
		q.busy.Go(func() {
			q.await(followEvery, func() bool { return !q.wantsRetries() })
			s.Stop()
		})
		q.pump(s)
		if q.awaitDrained(s) {
			q.forget(s)
		}
	}
}
