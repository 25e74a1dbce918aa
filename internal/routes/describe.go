package routes

import (
	"slices"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/mistake"
)

// Describe reads the listeners and reports every mistake in them. It always
// returns what it could work out, so that the caller can go on to find mistakes
// of its own. Only a service without mistakes is fit to run.
func Describe(defs []Definition, o Options) (*Service, mistake.List) {
	o.Exchange = bus.Settings{Exchange: o.Exchange}.WithDefaults().Exchange
	var found mistake.List
	s := &Service{Listeners: gather(defs, &found)}
	declared := readDeclarations(o, &found)

	var drafts []*draft
	byName := map[string]*draft{}
	draftFor := func(c claim) *draft {
		if byName[c.queue] == nil {
			byName[c.queue] = newDraft(c, &found)
			drafts = append(drafts, byName[c.queue])
		}
		return byName[c.queue]
	}
	for _, l := range s.Listeners {
		r := reader{Listener: l, found: &found, declared: declared, claimed: map[string]bool{}}
		r.readFields(l.Type, nil)
		s.Sends = r.appendSends(s.Sends)
		for _, c := range r.claims() {
			if c.queue != "" {
				draftFor(c).grant(c)
			}
		}
	}
	read := slices.Clone(drafts)
	for _, q := range declared.queues {
		draftFor(claim{where: q.where, queue: q.name}).override(q)
	}
	overrideHandlers(o.Declared.Handlers, read, &found)

	for _, d := range read {
		d.settle(o.QueueKind)
		d.arrangeHandlers()
		d.settleBatch()
		d.settlePartition()
		d.Topology = d.topology(declared)
		d.checkSideQueues(byName)
		s.Queues = append(s.Queues, d.Queue)
	}
	checkChainsStayTogether(read)
	s.Unconsumed.Exchanges = slices.Clone(declared.exchanges)
	for _, d := range drafts[len(read):] {
		d.checkUnread(read)
		d.settle(o.QueueKind)
		s.Unconsumed.Queues = append(s.Unconsumed.Queues, d.mainQueue())
		s.Unconsumed.Exchanges = union(s.Unconsumed.Exchanges, declared.exchangesOf(d.bindings))
	}
	return s, found
}
