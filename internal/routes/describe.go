package routes

import (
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

	var drafts []*draft
	byName := map[string]*draft{}
	for _, l := range s.Listeners {
		r := reader{Listener: l, found: &found, claimed: map[string]bool{}}
		r.readFields(l.Type, nil)
		for _, c := range r.claims(o.Exchange.Kind) {
			if c.queue == "" {
				continue
			}
			if byName[c.queue] == nil {
				byName[c.queue] = newDraft(c, &found)
				drafts = append(drafts, byName[c.queue])
			}
			byName[c.queue].grant(c)
		}
	}
	for _, d := range drafts {
		s.Queues = append(s.Queues, d.finish(o))
		d.checkSideQueues(byName)
	}
	return s, found
}
