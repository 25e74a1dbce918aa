package routes

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/tags"
)

// member is a handler while its place in a chain may still change.
type member struct {
	*Handler
	where    string
	chain    tags.Chain
	timeout  tags.Timeout      // its own
	setBy    map[string]string // tag key to the place that gave its value
	stepLost bool              // it may have been given a step, wrongly
	ifLast   mistake.List      // what is wrong with it if it has to give a command's reply
}

func (m *member) override(where string, chain tags.Chain) {
	for _, key := range tags.Override(&m.chain, chain) {
		m.setBy[key] = where
	}
}

// arrangeHandlers puts the handlers in the order in which they run, and checks that order.
func (d *draft) arrangeHandlers() {
	for _, m := range d.members {
		m.Step, m.Continue = int(m.chain.Step), m.chain.OnError == tags.Continue
		if m.Step == 0 && m.chain.OnError != "" && !m.stepLost {
			d.add(m.setBy["onerror"], m.Name+" has onerror but no step, so it is in no chain", `add a step, such as step:"1", or remove onerror`)
		}
	}
	slices.SortStableFunc(d.members, func(a, b *member) int { return cmp.Compare(a.Step, b.Step) })
	for _, m := range d.members {
		d.Handlers = append(d.Handlers, m.Handler)
	}
	for _, name := range d.messageNames() {
		takers := d.takers(name)
		if d.Carries == contract.Event || d.checkOneOwner(name, takers) {
			d.checkSteps(takers)
		}
	}
}

// messageNames lists the names that the handlers take. For raw handlers it has "".
func (d *draft) messageNames() (names []string) {
	for _, m := range d.members {
		if names = append(names, m.Names...); m.Raw {
			names = append(names, "")
		}
	}
	return union(names)
}

// takers returns the handlers that a message of this name may reach, in order.
func (d *draft) takers(name string) []*member {
	return slices.DeleteFunc(slices.Clone(d.members), func(m *member) bool { return !m.Raw && !slices.Contains(m.Names, name) })
}

// checkOneOwner makes sure that a task or command has one handler, or one chain.
func (d *draft) checkOneOwner(name string, takers []*member) (ok bool) {
	first, last := takers[0], takers[len(takers)-1]
	if i := slices.IndexFunc(takers, func(m *member) bool { return m.Message != first.Message }); i >= 0 {
		d.add(takers[i].where, fmt.Sprintf("two types go by the name %q on queue %q: %s and %s",
			name, d.Base, contract.ShortName(first.Message), contract.ShortName(takers[i].Message)),
			"give one of them another name tag, or another queue")
		return false
	}
	if slices.ContainsFunc(takers, func(m *member) bool { return m.stepLost }) {
		return false
	}
	if len(takers) > 1 && first.Step == 0 {
		d.add(takers[1].where, fmt.Sprintf("%s %q has two handlers on queue %q: %s and %s", first.Kind, name, d.Base, first.Name, takers[1].Name),
			`give each a step, such as step:"1" and step:"2", remove one, or give it another queue`)
		return false
	}
	d.found.Add(last.ifLast...)
	return true
}

func (d *draft) checkSteps(takers []*member) {
	for i, m := range takers[1:] {
		if before := takers[i]; m.Step > 0 && m.Step == before.Step {
			d.add(m.setBy["step"], fmt.Sprintf("%s and %s take the same message on queue %q, and both have step %d", before.Name, m.Name, d.Base, m.Step),
				"give each a step of its own")
		}
	}
}

// checkChainsStayTogether finds steps that were meant to order handlers on
// different queues. Whole chains on several queues are fine.
func checkChainsStayTogether(drafts []*draft) {
	type chain struct {
		*draft
		steps []*member
	}
	var names []string
	chains := map[string][]chain{}
	for _, d := range drafts {
		for _, name := range d.messageNames() {
			steps := slices.DeleteFunc(d.takers(name), func(m *member) bool { return m.Step == 0 })
			if slices.ContainsFunc(steps, func(m *member) bool { return !m.Raw }) {
				names, chains[name] = append(names, name), append(chains[name], chain{d, steps})
			}
		}
	}
	for _, name := range union(names) {
		all := chains[name]
		i := slices.IndexFunc(all, func(c chain) bool { return len(c.steps) == 1 })
		if i < 0 || len(all) == 1 {
			continue
		}
		alone, other := all[i], all[(i+1)%len(all)]
		alone.add(alone.steps[0].setBy["step"], fmt.Sprintf("%s is the only step for %q on queue %q, and %s is a step on queue %q, but a chain cannot span queues",
			alone.steps[0].Name, name, alone.Base, other.steps[0].Name, other.Base),
			"put the handlers on one queue, or remove the step")
	}
}
