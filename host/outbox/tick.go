package outbox

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/model/calendar"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/wait"
	"github.com/nijn/nijn/publisher"
)

// cronJob is a cron tag, and how far this instance has followed it.
type cronJob struct {
	store.Job
	tag routes.Cron
}

// sharesMissedTick reports whether j's latest tick since the row was written is also one of the row's rule.
func (j *cronJob) sharesMissedTick(row store.Job, now time.Time) bool {
	blank := strings.LastIndex(row.Rule, " ") // between the expression and the zone
	if blank < 0 {
		return false
	}
	schedule, badExpression := calendar.Parse(row.Rule[:blank])
	zone, badZone := time.LoadLocation(row.Rule[blank+1:])
	missed := latestTick(j.tag.Next, row.Until, now)
	return badExpression == nil && badZone == nil && !missed.IsZero() && schedule.Next(missed.Add(-time.Nanosecond), zone).Equal(missed)
}

// downAfter is how late a running instance can be before that counts as downtime.
const downAfter = 30 * time.Second

// tick publishes the ticks that have come. A job that fails holds up no other.
func (c *cron) tick(ctx context.Context) (err error) {
	now := c.now()
	for _, j := range c.jobs {
		err = errors.Join(err, c.catchUp(ctx, j, now))
	}
	return err
}

func (c *cron) catchUp(ctx context.Context, j *cronJob, now time.Time) error {
	for {
		state := c.stateOf(j)
		if state.Until.IsZero() { // a flush has come before the start
			return nil
		}
		tick := j.tag.Next(state.Until)
		if tick.IsZero() || tick.After(now) {
			return nil
		}
		if !tick.After(c.started) || now.Sub(tick) > downAfter {
			tick = latestTick(j.tag.Next, state.Until, now)
		}
		state.Until = tick
		if err := c.publish(ctx, j, state); err != nil {
			return fmt.Errorf("outbox: the tick of %s at %s: %w", state.Task, tick.UTC().Format(time.RFC3339), err)
		}
		c.mu.Lock()
		if tick.After(j.Until) { // a flush may have come further meanwhile
			j.Until = tick
		}
		c.mu.Unlock()
	}
}

// next returns the earliest tick that has not been dealt with, or zero.
func (c *cron) next() (first time.Time) {
	for _, j := range c.jobs {
		first = wait.Earlier(first, j.tag.Next(c.stateOf(j).Until))
	}
	return first
}

func (c *cron) stateOf(j *cronJob) store.Job {
	c.mu.Lock()
	defer c.mu.Unlock()
	return j.Job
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
	defer c.pace.noteWrite()
	return c.db.Tick(ctx, c.settings.Prefix, state, func(ctx context.Context) ([]store.Row, error) {
		return c.rowsOf(ctx, c.publisher, j.tag, state.Until)
	})
}

// rowsOf returns what p makes of a tick. A panic is an error, since no caller of the user's is there to recover it.
func (c *cron) rowsOf(ctx context.Context, p *publisher.Publisher, tag routes.Cron, tick time.Time) (_ []store.Row, err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v\n%s", v, debug.Stack())
		}
	}()
	id := uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "nijn-cron:%q/%q/%q/%d", c.settings.Prefix, tag.Queue, tag.Name, tick.Unix()))
	caught := &catcher{service: c.service}
	err = p.With(
		publisher.Queue(tag.Queue), publisher.At(tick),
		publisher.Attach(delivery.Attachment{Schedule: caught, Chosen: true, MessageID: id.String(), MessageName: tag.Name}),
	).Publish(ctx, zeroTask(tag.Message))
	return caught.rows, err
}

// zeroTask gives a task that holds a protobuf message an empty one, since nil cannot be sent.
func zeroTask(t reflect.Type) publisher.Message {
	task := reflect.New(t)
	if holder, _ := codec.ProtobufKeys(t); holder != nil {
		if field := task.Elem().FieldByIndex(holder); field.CanSet() {
			field.Set(reflect.New(field.Type().Elem()))
		}
	}
	return task.Interface().(publisher.Message) // the marker takes only tasks
}

// catcher is a [delivery.Schedule] that only makes rows.
type catcher struct {
	*service
	rows []store.Row
}

func (c *catcher) Add(_ context.Context, msgs []bus.Message, isTask func(int) bool, _ delivery.Slot) (err error) {
	c.rows, err = c.toRows(msgs, isTask)
	return err
}

func (*catcher) Cancel(context.Context, string) (bool, error) { return false, nil }
