package routes

import (
	"slices"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
)

// Describe reads the listeners and reports every mistake in them. It always
// returns what it could work out, so that the caller can go on to find mistakes
// of its own. Only a service without mistakes is fit to run.
func Describe(defs []Definition, o Options) (*Service, mistake.List) {
	o.Exchange = bus.Settings{Exchange: o.Exchange}.WithDefaults().Exchange
	var found mistake.List
	s := &Service{Listeners: gather(defs, &found)}
	declared := readDeclarations(o, &found)

	drafts := newDraftSet(&found, o.Codec)
	for _, l := range s.Listeners {
		s.Sends = drafts.read(l, declared, s.Sends)
	}
	drafts.checkTags()
	read := slices.Clone(drafts.list)
	for _, q := range declared.queues {
		drafts.draftFor(queueRequest{where: q.where, queue: q.name}).override(q)
	}
	overrideHandlers(o.Declared.Handlers, read, &found)

	for _, d := range read {
		s.Crons = append(s.Crons, d.resolveCrons()...)
		d.resolve(o.QueueKind)
		d.arrangeHandlers()
		d.resolveBatch()
		d.resolvePartition()
		d.resolveFlow()
		d.Topology = d.topology(declared)
		d.checkSideQueues(drafts.byName)
		s.Queues = append(s.Queues, d.Queue)
	}
	checkChainsStayTogether(read)
	s.Unconsumed.Exchanges = slices.Clone(declared.exchanges)
	for _, d := range drafts.list[len(read):] {
		d.checkUnread(read)
		d.resolve(o.QueueKind)
		s.Unconsumed.Queues = append(s.Unconsumed.Queues, d.mainQueue())
		s.Unconsumed.Exchanges = union(s.Unconsumed.Exchanges, declared.exchangesOf(d.bindings))
	}
	checkSlips(s, declared, o.Declared)
	return s, found
}

// draftSet holds the queues in the order in which they were first claimed.
type draftSet struct {
	found  *mistake.List
	bodies *codec.Set
	list   []*draft
	byName map[string]*draft
}

func newDraftSet(found *mistake.List, own bus.Codec) *draftSet {
	return &draftSet{found: found, bodies: codec.New(bus.Settings{Codec: own}), byName: map[string]*draft{}}
}

func (ds *draftSet) draftFor(c queueRequest) *draft {
	if ds.byName[c.queue] == nil {
		ds.byName[c.queue] = newDraft(c, ds.found)
		ds.list = append(ds.list, ds.byName[c.queue])
	}
	return ds.byName[c.queue]
}

// checkTags refuses the pairs that are mistakes whatever overrides them, so that [Inspect] can too.
func (ds *draftSet) checkTags() {
	for _, d := range ds.list {
		d.checkFlow()
		d.checkCrons()
	}
}

// read grants a listener's requests, and adds what it sends to sends.
func (ds *draftSet) read(l *Listener, declared *declarations, sends []*contract.Type) []*contract.Type {
	r := reader{Listener: l, found: ds.found, bodies: ds.bodies, declared: declared, claimed: map[string]bool{}}
	r.readFields(l.shape, nil)
	for _, c := range r.queueRequests() {
		if c.queue != "" {
			ds.draftFor(c).grant(c)
		}
	}
	return r.appendSends(sends)
}
