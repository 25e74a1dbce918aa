package routes

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/tags"
	"github.com/nijn/nijn/internal/sidequeue"
)

const (
	eventConcurrency = 1
	workConcurrency  = 32

	// maxHold is well within the 30 minutes after which RabbitMQ takes a delivery back.
	maxHold = 15 * time.Minute

	instanceIDLength = 12 // 60 random bits
)

var defaultRetry = []time.Duration{time.Second, 10 * time.Second, time.Minute}

func (d *draft) temporary() bool { return d.settings.Durable.Off() || d.settings.Instance.On() }

// resolve checks the settings, and fills in what nobody had an opinion on.
func (d *draft) resolve(defaultKind bus.QueueKind) {
	d.found.Add(d.settings.Reconcile(d.setBy["prefetch"])...)
	d.checkContradictions()
	s := d.settings
	d.Ordered, d.NoAck = s.Ordered.On(), s.Ack.Off()
	d.InPlace = d.Ordered || d.temporary() || s.Partition != ""
	if s.Instance.On() {
		d.Name = d.Base + "." + strings.ToLower(rand.Text()[:instanceIDLength])
	}

	if d.temporary() || d.Carries == contract.Command && !d.stored {
		defaultKind = bus.Classic
	}
	d.Kind = cmp.Or(bus.QueueKind(s.Kind), defaultKind, bus.Quorum)

	if d.Carries != contract.Command && !d.NoAck {
		if d.Retry = s.Retry; s.Retry == nil {
			d.Retry = slices.Clone(defaultRetry)
		}
	}
	if d.InPlace {
		d.checkHold()
	}
	if d.stream() {
		d.Returns = sidequeue.Retry(d.Name)
	}

	concurrency := workConcurrency
	if d.Carries == contract.Event && s.Partition == "" {
		concurrency = eventConcurrency
	}
	if d.Prefetch = int(s.Prefetch); d.Prefetch > 0 {
		concurrency = min(concurrency, d.Prefetch)
	}
	d.Concurrency = cmp.Or(int(s.Concurrency), concurrency)
	if d.Ordered {
		d.Concurrency = 1
	}
	// A stream has one reader anyway, so fetching ahead cannot upset its order.
	if d.Ordered && !d.stream() {
		d.Prefetch = 1
	}
}

func (d *draft) checkContradictions() {
	s := d.settings
	work := d.Carries == contract.Task || d.Carries == contract.Command
	for _, rule := range []struct {
		broken          bool
		key, cause, fix string
	}{
		{len(s.Retry) > 0 && d.Carries == contract.Command, "retry",
			"retry is set, but queue %q carries commands, and a failed command is answered, never retried", "remove retry; the caller can send the command again"},
		{s.Ordered.On() && (s.Concurrency > 1 || s.Prefetch > 1 && !d.stream()), "ordered",
			"queue %q is ordered, so it takes one message at a time", "remove concurrency and prefetch, or ordered"},
		{s.Ack.Off() && len(s.Retry) > 0 && d.Carries != contract.Command, "ack",
			"queue %q is not acknowledged, so nothing on it is retried", `remove ack, or set retry to "none"`},
		{s.Ack.Off() && s.Ordered.On(), "ack",
			"queue %q is ordered, but without acknowledgements another instance could start on the next message early", "remove ack or ordered"},
		{s.Ack.Off() && d.stored, "ack",
			"queue %q is not acknowledged, so it could lose a command that never expires", "remove ack, or give that command another queue"},
		{s.Durable.Off() && d.stored, "durable",
			"queue %q is not durable, so it could lose a command that never expires", "remove durable, or give that command another queue"},
		{d.temporary() && bus.QueueKind(s.Kind) == bus.Quorum, "kind",
			"queue %q is temporary, and a quorum queue cannot be", `set kind to "classic", or remove durable and instance`},
		{s.Instance.On() && s.Durable.On(), "instance",
			"queue %q is per instance, so it cannot be durable", "remove durable or instance"},
		{s.Instance.On() && work, "instance",
			"queue %q is per instance, so no sender of a task or command could know its name", "remove instance, or broadcast an event"},
		{d.stream() && work, "kind",
			"queue %q is a stream, so a replay would run its tasks or commands again", `set kind to "quorum" or "classic"`},
		{d.stream() && d.temporary(), "kind",
			"queue %q is temporary, and a stream cannot be", "remove durable and instance, or kind"},
		{d.stream() && s.Ack.Off(), "ack",
			"queue %q is a stream, whose reader keeps its place by acknowledging", `remove ack; retry:"none" turns retries off`},
		{!d.stream() && s.Retention != tags.Retention{}, "retention",
			"retention is set, but queue %q is no stream", `set kind to "stream", or remove retention`},
	} {
		if rule.broken {
			d.add(d.setBy[rule.key], fmt.Sprintf(rule.cause, d.Base), rule.fix)
		}
	}
}

func (d *draft) checkHold() {
	var total time.Duration
	for _, delay := range d.Retry {
		total += delay
	}
	if total <= maxHold {
		return
	}
	reason := "temporary"
	if d.Ordered {
		reason = "ordered"
	} else if d.settings.Partition != "" {
		reason = "partitioned"
	}
	d.add(d.setBy["retry"],
		fmt.Sprintf("queue %q is %s and its retries wait %v in all, but the broker takes back a message that is held for long", d.Base, reason, total),
		fmt.Sprintf("shorten retry to %v in all", tags.Duration(maxHold)))
}
