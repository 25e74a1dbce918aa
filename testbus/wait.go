package testbus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nijn/nijn/bus"
)

// Wait returns once the running listeners have nothing left to do. It does not
// wait out retry delays: when only such messages remain, it releases them,
// earliest due first, and it cuts short an ordered queue's pause between
// attempts. Queues that nobody consumes are left as they are.
//
// The error names each message that was parked since the last Wait, and each
// that [Bus.Dispatch] or [Queue.Enqueue] could not send. If ctx ends first, it
// also names the busy queues and matches the context's error. While the bus is
// down nothing can finish, so it fails at once with [bus.ErrUnavailable].
func (b *Bus) Wait(ctx context.Context) error {
	br := b.broker
	br.mu.Lock()
	defer br.mu.Unlock()
	for !br.down && (br.stalled > 0 || br.anyBusy() || br.skipDelays() || br.skipHolds()) {
		if err := ctx.Err(); err != nil {
			return errors.Join(fmt.Errorf("testbus: still busy: %s: %w", br.busyQueues(), err), br.takeFaults())
		}
		br.awaitChange(ctx)
	}
	br.noteMisaimed()
	return errors.Join(br.health(), br.takeFaults())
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
// only behind unsettled ones. Nobody works on a delivery that is in Hold, or
// whose consumer has every worker in Hold.
func (q *queue) busy() bool {
	if len(q.running) == 0 {
		return false
	}
	if len(q.held) == 0 {
		return len(q.unsettled) > 0
	}
	for l := range q.unsettled {
		if c := l.consumer; c.holding < min(c.lent, c.workers) {
			return true
		}
	}
	return false
}

func (br *broker) anyBusy() bool {
	for _, q := range br.queues {
		if q.busy() {
			return true
		}
	}
	return false
}

func (br *broker) busyQueues() string {
	var busy []string
	for _, q := range br.queues {
		if q.busy() {
			busy = append(busy, fmt.Sprintf("queue %q (%d unsettled, %d waiting)", q.name, len(q.unsettled), len(q.ready)))
		}
	}
	slices.Sort(busy)
	return strings.Join(busy, ", ")
}

func (br *broker) noteIfParked(moved *bus.Message) {
	if strings.HasSuffix(moved.RoutingKey, ".error") {
		reason, _ := moved.Headers.Text(bus.HeaderError)
		br.faults = append(br.faults, fmt.Errorf("testbus: message %q was parked in %q: %q", moved.Name, moved.RoutingKey, reason))
	}
}

func (br *broker) takeFaults() error {
	err := errors.Join(br.faults...)
	br.faults = nil
	return err
}
