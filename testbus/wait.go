package testbus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/sidequeue"
)

// Wait returns once the running listeners have nothing left to do. It does not
// wait out retry delays: when only such messages remain, it releases them,
// earliest due first, and it cuts short an ordered queue's pause between
// attempts, and the spacing of a rate. Queues that nobody consumes are left as
// they are, and so is what is paused, put off or scheduled.
//
// It also empties the hosts' outboxes, over any number of hops. A row that has
// failed is tried once more, and stays if it fails again.
//
// The error names each message that was parked since the last Wait, and each
// that [Bus.Dispatch] or [Queue.Enqueue] could not send. If ctx ends first, it
// also names the busy queues and matches the context's error. While the bus is
// down nothing can finish, so it fails at once with [bus.ErrUnavailable].
func (b *Bus) Wait(ctx context.Context) error {
	b.broker.mu.Lock()
	defer b.broker.mu.Unlock()
	return b.outcome(b.finishWork(ctx, true, func() bool { return b.skipDelays() || b.skipHolds() }))
}

// finishWork unlocks the broker until the listeners are idle and the outboxes
// empty. With retry, their failed rows are tried once. skip, if set, is then
// called to find more work, and reports whether it has.
func (b *Bus) finishWork(ctx context.Context, retry bool, skip func() bool) error {
	br := b.broker
	for !br.down {
		if !b.isBusy() {
			// What is in an outbox goes first, since a message that waits for its retry may depend on it.
			sent, err := b.flushOutboxes(ctx, false)
			if err == nil && !sent && !b.isBusy() && retry {
				retry = false
				sent, err = b.flushOutboxes(ctx, true)
			}
			if err != nil {
				return err
			}
			if sent && ctx.Err() == nil {
				continue
			}
			if br.down || !sent && !b.isBusy() && (skip == nil || !skip()) {
				break
			}
		}
		if err := ctx.Err(); err != nil {
			return fmt.Errorf("testbus: still busy: %s: %w", b.busyQueues(), err)
		}
		br.awaitChange(ctx)
	}
	return br.health()
}

// outcome adds the faults since the last wait to the error that ended this one.
func (b *Bus) outcome(err error) error {
	if err == nil || errors.Is(err, errDown) {
		b.noteMisaimed()
	}
	return errors.Join(err, b.takeFaults())
}

// awaitChange unlocks the broker until the next wake, or the end of ctx.
func (br *broker) awaitChange(ctx context.Context) {
	if br.changed == nil {
		br.changed = make(chan struct{})
	}
	changed := br.changed
	br.mu.Unlock()
	defer br.mu.Lock()
	select {
	case <-changed:
	case <-ctx.Done():
	}
}

// wake makes everyone who waits look again.
func (br *broker) wake() {
	if br.changed != nil {
		close(br.changed)
		br.changed = nil
	}
}

// busy need not look at what waits: with a consumer running, a message waits
// only behind unsettled ones, or for a pause to end.
func (q *queue) busy() bool {
	if len(q.spent) > 0 {
		return true
	}
	if len(q.running) == 0 {
		return false
	}
	lent := 0
	for _, c := range q.running {
		if lent += c.lent; c.working > 0 || !c.isIdle() {
			return true
		}
	}
	if lent == len(q.unsettled) { // no consumer that has stopped has any
		return false
	}
	for l := range q.unsettled {
		if !l.consumer.isIdle() {
			return true
		}
	}
	return false
}

func (b *Bus) isBusy() bool {
	if b.broker.stalled > 0 {
		return true
	}
	for _, q := range b.ownQueues {
		if q.busy() {
			return true
		}
	}
	return false
}

func (b *Bus) busyQueues() string {
	var busy []string
	for name, q := range b.ownQueues {
		if q.busy() {
			busy = append(busy, fmt.Sprintf("queue %q (%d unsettled, %d waiting)", name, len(q.unsettled), len(q.ready)+q.unread()))
		}
	}
	slices.Sort(busy)
	return strings.Join(busy, ", ")
}

// fault is something for Wait to report.
type fault struct {
	// where is a full name. A bus that sees it reports the fault, by its own name for it.
	where  string
	report func(name string) error
}

func (b *Bus) noteFault(err error) {
	b.broker.faults = append(b.broker.faults, fault{b.names.Full(""), func(string) error { return err }})
}

func (br *broker) noteIfParked(moved *bus.Message) {
	if _, parked := sidequeue.CutError(moved.RoutingKey); parked {
		name := moved.Name
		reason, _ := moved.Headers.Text(bus.HeaderError)
		br.faults = append(br.faults, fault{moved.RoutingKey, func(queue string) error {
			return fmt.Errorf("testbus: message %q was parked in %q: %q", name, queue, reason)
		}})
	}
}

func (b *Bus) takeFaults() error {
	var errs []error
	b.broker.faults = slices.DeleteFunc(b.broker.faults, func(f fault) bool {
		name, own := b.names.Logical(f.where)
		if own {
			errs = append(errs, f.report(name))
		}
		return own
	})
	return errors.Join(errs...)
}
