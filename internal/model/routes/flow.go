package routes

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/tags"
)

const noHandlerTimeout = "remove it; a command's handler has its caller's deadline, which the timeout tag of its DomainCommand sets"

// checkFlow refuses a rate, breaker or timeout that cannot work on the queue. It drops
// what it refuses, as it runs both before and after the tags are overridden.
func (d *draft) checkFlow() {
	s := &d.settings
	refuse := func(key, cause, fix string) { d.add(d.setBy[key], fmt.Sprintf(cause, d.Base), fix) }
	commands := slices.ContainsFunc(d.members, func(m *member) bool { return m.Kind == contract.Command })
	if s.Rate.Count > 0 && commands {
		refuse("rate", "rate is set, but queue %q carries commands, whose callers would be kept waiting",
			"remove rate, or keep it on a queue that has only tasks; concurrency bounds commands")
		s.Rate = tags.Rate{}
	}
	if s.Timeout.Limit() > 0 && d.Carries == contract.Command {
		refuse("timeout", "timeout is set, but queue %q carries only commands", noHandlerTimeout)
		s.Timeout = 0
	}
	switch {
	case s.Breaker.Failures == 0:
		return
	case commands:
		refuse("breaker", "breaker is set, but queue %q carries commands, whose callers would be kept waiting",
			"remove breaker, or keep it on a queue that has only tasks")
	case s.Ordered.On():
		refuse("breaker", "queue %q is ordered, so its breaker could try no other message, and one bad message would stop it for good",
			"remove breaker, or keep order with partition instead of ordered")
	case s.Partition != "" && s.Prefetch > 0:
		refuse("breaker", "queue %q has a partition and a fixed prefetch, so its breaker might find no other key to try, and one bad message would stop it for good",
			"remove prefetch, which then follows the work, or breaker")
	case s.Ack.Off():
		refuse("breaker", "queue %q is not acknowledged, so each message that its breaker tried in an outage would be lost", "remove breaker or ack")
	default:
		return
	}
	s.Breaker = tags.Breaker{}
}

// limit gives the handler a timeout of its own, if there is one.
func (m *member) limit(where string, timeout tags.Timeout) mistake.List {
	if m.Kind == contract.Command && timeout.Limit() > 0 {
		return mistake.List{{Where: where, Cause: "timeout is for events and tasks, and " + m.Name + " takes a command", Fix: noHandlerTimeout}}
	}
	m.timeout = cmp.Or(timeout, m.timeout)
	return nil
}

func (d *draft) resolveFlow() {
	d.checkFlow()
	s := d.settings
	d.Rate = tags.Rate{Count: s.Rate.Count, Per: s.Rate.Per}
	d.Breaker = tags.Breaker{Failures: s.Breaker.Failures, Pause: s.Breaker.Pause}
	for _, m := range d.members {
		if m.Kind != contract.Command {
			m.Timeout = cmp.Or(m.timeout, s.Timeout).Limit()
		}
	}
}

// ackTimeout is how long a delivery may have to stay unsettled, or zero where the broker's own ack timeout is to hold.
func (d *draft) ackTimeout() time.Duration {
	var longest time.Duration
	for _, h := range d.Handlers {
		var all time.Duration // of the handlers that run on h's message
		for _, other := range d.Handlers {
			if other.Raw || other.Message == h.Message {
				all += other.Timeout
			}
		}
		longest = max(longest, all)
	}
	// A delivery may have waited a third of the default before it starts.
	needed := longest + bus.DefaultAckTimeout/3
	unbounded := slices.ContainsFunc(d.Handlers, func(h *Handler) bool { return h.Timeout == 0 && h.Kind != contract.Command })
	if longest == 0 || d.NoAck || unbounded && needed <= bus.DefaultAckTimeout {
		return 0
	}
	// The default is declared too, since the broker may be set to less.
	return max(needed, bus.DefaultAckTimeout)
}
