package outbox

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/google/uuid"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/publisher"
)

// cronJob is a cron tag, and how far this instance has followed it.
type cronJob struct {
	store.Job
	tag routes.Cron
}

// latestTick returns the last tick after from that is not after now, or zero.
// It halves the span, since a year of downtime can have half a million.
func latestTick(next func(after time.Time) time.Time, from, now time.Time) (latest time.Time) {
	hasCome := func(tick time.Time) bool { return !tick.IsZero() && !tick.After(now) }
	for tick, end := next(from), now; hasCome(tick); tick = next(latest) {
		middle := tick.Add(end.Sub(tick) / 2)
		if latest = next(middle); !hasCome(latest) {
			latest, end = tick, middle
		}
	}
	return latest
}

// publish writes the zero task for the tick at state.Until, unless another instance has.
// It goes through the host's publisher, so that middleware sees it.
func (c *cron) publish(ctx context.Context, j *cronJob, state store.Job) error {
	ctx, cancel := context.WithTimeout(ctx, c.settings.PublishTimeout)
	defer cancel()
	task, _ := reflect.New(j.tag.Message).Interface().(publisher.Message) // the marker takes only tasks
	id := uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "nijn-cron:%q/%q/%q/%d", c.settings.Prefix, state.Queue, state.Task, state.Until.Unix()))
	w := &writer{relay: c.relay}
	defer w.ended()
	return c.db.Tick(ctx, c.settings.Prefix, state, func(ctx context.Context, tx store.Writer) error {
		w.tx = tx
		return c.publisher.With(
			publisher.Queue(state.Queue), publisher.At(state.Until),
			publisher.Attach(delivery.Attachment{Schedule: dueNow{w}, Chosen: true, MessageID: id.String(), MessageName: state.Task}),
		).Publish(ctx, task)
	})
}

// dueNow puts what it is to schedule straight in the outbox.
type dueNow struct{ *writer }

func (d dueNow) Add(ctx context.Context, msgs []bus.Message, isTask func(int) bool, _ delivery.Slot) error {
	return d.store(ctx, msgs, isTask)
}
