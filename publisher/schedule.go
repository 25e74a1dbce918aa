package publisher

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/delivery"
)

// After makes each event or task leave d after it is published, and no sooner.
// That time is its stamp. It needs outbox.Module().
func After(d time.Duration) Option {
	return func(p *Publisher) { p.due = func(now time.Time) time.Time { return now.Add(d) } }
}

// At is [After] for a fixed time. If that has passed, the message leaves at once.
func At(t time.Time) Option {
	return func(p *Publisher) { p.due = func(time.Time) time.Time { return t } }
}

// ScheduleID names a message that waits by [After] or [At], so that
// [Publisher.Cancel] can withdraw it. A second message with the id replaces the first.
// An id is text of up to 255 bytes. Those that begin with "nijn-" are nijn's own.
func ScheduleID(id string) Option {
	return func(p *Publisher) {
		if err := checkScheduleID(id); err != nil {
			p.err = fmt.Errorf("publisher.ScheduleID: %w", err)
		}
		p.scheduleID = id
	}
}

// Attach is for packages host and outbox.
func Attach(a delivery.Attachment) Option { return func(p *Publisher) { p.outbox = a } }

// Cancel withdraws the message that waits under this [ScheduleID]. If inTime is
// true, that message is never sent. It is false if the message has left, or never was.
//
// In a transaction, the message is withdrawn if that commits, and does not leave
// while it is open. After an error it may or may not have been withdrawn.
func (p *Publisher) Cancel(ctx context.Context, id string) (inTime bool, err error) {
	if err := checkScheduleID(id); err != nil {
		return false, fmt.Errorf("cancel: %w", err)
	}
	ctx, cancel := p.withTimeout(ctx)
	defer cancel()
	if err = p.err; err == nil {
		inTime, err = p.schedule(ctx).Cancel(ctx, id)
	}
	if err != nil {
		return false, fmt.Errorf("cancel %q: %w", id, fromBus(err))
	}
	return inTime, nil
}

func checkScheduleID(id string) error {
	switch {
	case id == "":
		return errors.New(`the id is empty; give one such as "reminder/7"`)
	case len(id) > bus.MaxName:
		return fmt.Errorf("%w: the id has %d bytes; shorten it to %d", bus.ErrLimit, len(id), bus.MaxName)
	case !utf8.ValidString(id) || strings.ContainsRune(id, 0):
		return fmt.Errorf("the id %q is not text; write its bytes in hex", id)
	case strings.HasPrefix(id, "nijn-"):
		return fmt.Errorf(`the id %q is reserved; choose one that does not begin with "nijn-"`, id)
	}
	return nil
}

// A stamp is in nanoseconds since 1970, which end in 2262.
var earliestDue, latestDue = time.Unix(0, 0), time.Date(2262, 1, 1, 0, 0, 0, 0, time.UTC)

// stamp returns the time of so many messages that are published now. For those that wait, it is when they are due.
func (p *Publisher) stamp(messages int) (time.Time, error) {
	now := p.settings.Clock.Now()
	switch {
	case p.due == nil && p.scheduleID == "":
		return now, nil
	case p.due == nil:
		return now, errors.New("it has a ScheduleID but no time; add publisher.After or publisher.At")
	case p.scheduleID != "" && messages > 1:
		return now, fmt.Errorf("a ScheduleID names one message, and there are %d; publish each under an id of its own", messages)
	}
	due := p.due(now)
	if !due.After(earliestDue) || !due.Before(latestDue) {
		return now, fmt.Errorf("it would be due at %s; give a time after the start of 1970 and before 2262", due.UTC().Format(time.RFC3339))
	}
	return due, nil
}

var errCommandCannotWait = errors.New("a command has a caller that waits, so After, At and ScheduleID are not for it; publish a task")

// schedule returns where messages wait that are published under ctx.
func (p *Publisher) schedule(ctx context.Context) delivery.Schedule {
	if sink := delivery.SinkFor(ctx, p.bus); sink != nil && !p.outbox.Chosen {
		return sink.Schedule
	}
	if p.outbox.Schedule == nil {
		return noOutbox{}
	}
	return p.outbox.Schedule
}

type noOutbox struct{}

var errNoOutbox = errors.New("messages wait in the outbox, and this publisher has none; " +
	"use the publisher of a host that has RegisterDependencies(outbox.Module()), or in a test outboxtest.Module()")

func (noOutbox) Add(context.Context, []bus.Message, func(int) bool, delivery.Slot) error {
	return errNoOutbox
}
func (noOutbox) Cancel(context.Context, string) (bool, error) { return false, errNoOutbox }
