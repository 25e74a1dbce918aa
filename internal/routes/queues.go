package routes

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/contract"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/tags"
)

const (
	eventConcurrency   = 1
	commandConcurrency = 32
)

var defaultRetry = []time.Duration{time.Second, 10 * time.Second, time.Minute}

// draft is a queue while its claims come in.
type draft struct {
	*Queue
	found *mistake.List

	where    string // its first claim
	mixed    bool   // it was claimed for events and for commands
	settings tags.Settings
	setBy    map[string]string   // tag key to the place that gave its value
	commands map[string]*Handler // by name on the wire
}

func newDraft(first claim, found *mistake.List) *draft {
	return &draft{
		Queue: &Queue{Name: first.queue, Base: first.queue, Carries: first.carries},
		found: found, where: first.where,
		setBy: map[string]string{}, commands: map[string]*Handler{},
	}
}

func (d *draft) add(where, cause, fix string) {
	d.found.Add(mistake.Mistake{Where: where, Cause: cause, Fix: fix})
}

func (d *draft) twoWays(where, here, there, elsewhere, fix string) {
	d.add(where, fmt.Sprintf("queue %q is declared in two ways: %s here, but %s at %s", d.Name, here, there, elsewhere), fix)
}

func (d *draft) grant(c claim) {
	if !d.mixed && c.carries != "" && c.carries != d.Carries {
		d.mixed = true
		d.twoWays(c.where, "for "+string(c.carries)+"s", "for "+string(d.Carries)+"s", d.where, "give events and commands a queue each")
	}
	if d.mixed {
		return // whatever else disagrees will end up on two queues
	}
	if d.Carries == contract.Command && len(c.settings.Retry) > 0 {
		d.add(c.where, fmt.Sprintf("retry is set, but queue %q carries commands, and a failed command is answered, never retried", d.Name),
			"remove retry; the caller can send the command again")
		c.settings.Retry = nil
	}
	taken, conflicts := tags.Merge(&d.settings, c.settings)
	for _, key := range taken {
		d.setBy[key] = c.where
	}
	for _, pair := range conflicts {
		d.twoWays(c.where, pair[1].String(), pair[0].String(), d.setBy[pair[0].Key], "make them agree, or keep only one")
	}
	if c.handler != nil {
		d.addHandler(c.where, c.handler)
	}
}

func (d *draft) addHandler(where string, h *Handler) {
	if i := slices.IndexFunc(d.Handlers, func(other *Handler) bool { return other.Name == h.Name }); i < 0 {
		h.Names = slices.Clone(h.Names)
		d.Handlers = append(d.Handlers, h)
	} else {
		// One method runs once for a message, however many markers lead to it.
		first := d.Handlers[i]
		first.Patterns, first.Names = union(first.Patterns, h.Patterns), union(first.Names, h.Names)
		first.PerMessage = first.PerMessage || h.PerMessage
		h = first
	}
	if d.Carries == contract.Command {
		d.reserveNames(where, h)
	}
}

// reserveNames makes sure that a command has one handler to answer it.
func (d *draft) reserveNames(where string, h *Handler) {
	for _, name := range h.Names {
		other, taken := d.commands[name]
		switch {
		case !taken || other == h:
			d.commands[name] = h
			continue
		case other.Message == h.Message:
			d.add(where, fmt.Sprintf("command %q has two handlers on queue %q: %s and %s", name, d.Name, other.Name, h.Name),
				"remove one, or give it another queue")
		default:
			d.add(where, fmt.Sprintf("two types go by the name %q on queue %q: %s and %s",
				name, d.Name, contract.ShortName(other.Message), contract.ShortName(h.Message)),
				"give one of them another name tag, or another queue")
		}
		return
	}
}

// finish fills in what no marker had an opinion on.
func (d *draft) finish(o Options) *Queue {
	d.found.Add(d.settings.Reconcile(d.setBy["prefetch"])...)
	s := d.settings
	concurrency, kind := commandConcurrency, bus.Classic
	if d.Carries == contract.Event {
		concurrency, kind = eventConcurrency, cmp.Or(o.QueueKind, bus.Quorum)
		if d.Retry = s.Retry; s.Retry == nil {
			d.Retry = slices.Clone(defaultRetry)
		}
	}
	if d.Prefetch = int(s.Prefetch); d.Prefetch > 0 {
		concurrency = min(concurrency, d.Prefetch)
	}
	d.Concurrency = cmp.Or(int(s.Concurrency), concurrency)
	d.Kind = cmp.Or(bus.QueueKind(s.Kind), kind)
	if d.Ordered = s.Ordered.On(); d.Ordered {
		d.checkOrdered()
		d.Concurrency, d.Prefetch = 1, 1
	}
	d.Topology = d.topology(o.Exchange)
	return d.Queue
}

// maxHold is well within the 30 minutes after which RabbitMQ takes a delivery back.
const maxHold = 15 * time.Minute

func (d *draft) checkOrdered() {
	where := d.setBy["ordered"]
	if d.settings.Concurrency > 1 || d.settings.Prefetch > 1 {
		d.add(where, fmt.Sprintf("queue %q is ordered, so it takes one message at a time", d.Name), "remove concurrency and prefetch, or ordered")
	}
	var total time.Duration
	for _, delay := range d.Retry {
		total += delay
	}
	if total > maxHold {
		d.add(where, fmt.Sprintf("queue %q is ordered and its retries wait %v in all, but the broker takes back a message that is held for long", d.Name, total),
			fmt.Sprintf("shorten retry to %v in all", tags.Duration(maxHold)))
	}
}

func (q *Queue) topology(exchange bus.Exchange) bus.Topology {
	var t bus.Topology
	if q.Carries == contract.Event {
		t.Exchanges = []bus.Exchange{exchange}
	}
	main := bus.Queue{Name: q.Name, Kind: q.Kind, Ordered: q.Ordered, Quarantine: q.Name + ".quarantine"}
	var patterns []string
	for _, h := range q.Handlers {
		patterns = append(patterns, h.Patterns...)
	}
	for _, pattern := range union(patterns) {
		main.Bindings = append(main.Bindings, bus.Binding{Exchange: exchange.Name, Pattern: pattern})
	}
	t.Queues = []bus.Queue{main, {Name: q.ErrorQueue(), Kind: bus.Quorum}, {Name: main.Quarantine, Kind: bus.Quorum}}
	if q.Ordered {
		return t
	}
	for _, delay := range union(q.Retry) {
		t.Queues = append(t.Queues, bus.Queue{Name: q.RetryQueue(delay), Kind: bus.Quorum, Delay: delay, Target: q.Name})
	}
	return t
}

func (d *draft) checkSideQueues(all map[string]*draft) {
	for _, side := range d.Topology.Queues[1:] {
		if other := all[side.Name]; other != nil {
			d.add(other.where, fmt.Sprintf("queue %q has the name of a side queue of %q", side.Name, d.Name),
				"choose another name; nijn keeps failed messages in <queue>.error, <queue>.quarantine and <queue>.retry.<delay>")
		}
	}
}

// union returns each item of the lists once, in the order of first appearance.
func union[T comparable](lists ...[]T) []T {
	var out []T
	seen := map[T]bool{}
	for _, item := range slices.Concat(lists...) {
		if !seen[item] {
			seen[item] = true
			out = append(out, item)
		}
	}
	return out
}
