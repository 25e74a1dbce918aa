package routes

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/tags"
)

// draft is a queue while its requests come in. If no listener reads it, it carries nothing.
type draft struct {
	*Queue
	found *mistake.List

	where    string // its first request
	mixed    bool   // it was claimed for events and for something else
	stored   bool   // one of its commands never expires
	settings tags.Settings
	setBy    map[string]string // tag key to the place that gave its value
	members  []*member
	crons    []*cronDraft
	bindings []bus.Binding // the declared ones
}

func newDraft(first queueRequest, found *mistake.List) *draft {
	return &draft{
		Queue: &Queue{Name: first.queue, Base: first.queue, Carries: first.carries},
		found: found, where: first.where, setBy: map[string]string{},
	}
}

func (d *draft) add(where, cause, fix string) {
	d.found.Add(mistake.Mistake{Where: where, Cause: cause, Fix: fix})
}

func (d *draft) twoWays(where, here, there, elsewhere, fix string) {
	d.add(where, fmt.Sprintf("queue %q is declared in two ways: %s here, but %s at %s", d.Base, here, there, elsewhere), fix)
}

func (d *draft) grant(c queueRequest) {
	if !d.mixed && c.carries != "" && (c.carries == contract.Event) != (d.Carries == contract.Event) {
		d.mixed = true
		d.twoWays(c.where, "for "+string(c.carries)+"s", "for "+string(d.Carries)+"s", d.where, "give the events a queue of their own")
	}
	if d.mixed {
		return // whatever else disagrees will end up on two queues
	}
	if c.carries == contract.Task {
		d.Carries = contract.Task
	}
	d.stored = d.stored || c.stored
	taken, conflicts := tags.Merge(&d.settings, c.settings)
	for _, key := range taken {
		d.setBy[key] = c.where
	}
	for _, pair := range conflicts {
		d.twoWays(c.where, pair[1].String(), pair[0].String(), d.setBy[pair[0].Key], "make them agree, or keep only one")
	}
	if c.handler != nil {
		d.addMember(c.handler)
		d.addCron(c.where, c.handler, c.timing)
	}
}

func (d *draft) addMember(m *member) {
	i := slices.IndexFunc(d.members, func(other *member) bool { return other.Name == m.Name })
	if i < 0 {
		m.Names = slices.Clone(m.Names)
		d.members = append(d.members, m)
		return
	}
	// One method runs once for a message, however many markers lead to it.
	first := d.members[i]
	first.Patterns, first.Names = union(first.Patterns, m.Patterns), union(first.Names, m.Names)
	first.Bindings = union(first.Bindings, m.Bindings)
	first.PerMessage = first.PerMessage || m.PerMessage
	first.Inbox = first.Inbox || m.Inbox
	taken, conflicts := tags.Merge(&first.chain, m.chain)
	for _, key := range taken {
		first.setBy[key] = m.where
	}
	if first.timeout = cmp.Or(first.timeout, m.timeout); m.timeout != 0 && m.timeout != first.timeout {
		conflicts = append(conflicts, [2]tags.Pair{{Key: "timeout", Value: first.timeout.String()}, {Key: "timeout", Value: m.timeout.String()}})
	}
	for _, pair := range conflicts {
		d.add(m.where, fmt.Sprintf("%s runs once for a message, but has both %s and %s", m.Name, pair[0], pair[1]), "make them agree, or keep only one")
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
