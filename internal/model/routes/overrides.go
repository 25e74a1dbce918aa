package routes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/tags"
)

// declarations are the exchanges and queues of a [Declared], checked.
type declarations struct {
	found     *mistake.List
	own       bus.Exchange
	exchanges []bus.Exchange
	queues    []queueEntry
	unseen    bool // there may be others, of any kind
}

type queueEntry struct {
	where, name string
	settings    tags.Settings
	bindings    []bus.Binding
}

func (ds *declarations) add(where, cause, have, fix string) {
	ds.found.Add(mistake.Mistake{Where: where, Cause: cause, Have: have, Fix: fix})
}

func readDeclarations(o Options, found *mistake.List) *declarations {
	ds := &declarations{found: found, own: o.Exchange}
	for _, e := range o.Declared.Exchanges {
		ds.addExchange(e)
	}
	for _, q := range o.Declared.Queues {
		named, nameReport := tags.ParseMap[tags.Task](q.Where, map[string]string{"queue": q.Name})
		settings, report := tags.ParseMap[tags.Settings](q.Where, q.Settings)
		found.Add(slices.Concat(nameReport.Mistakes, report.Mistakes)...)
		entry := queueEntry{where: q.Where, name: string(named.Queue), settings: settings}
		for _, b := range q.Bindings {
			entry.bindings = append(entry.bindings, ds.readBinding(q.Where, b))
		}
		if entry.name != "" {
			ds.queues = append(ds.queues, entry)
		}
	}
	return ds
}

func (ds *declarations) bindingsOf(queue string) (bindings []bus.Binding) {
	for _, q := range ds.queues {
		if q.name == queue {
			bindings = append(bindings, q.bindings...)
		}
	}
	return bindings
}

func (d *draft) override(q queueEntry) {
	for _, key := range tags.Override(&d.settings, q.settings) {
		d.setBy[key] = q.where
	}
	if q.settings.Timeout != 0 {
		for _, m := range d.members {
			m.timeout = 0 // a declared value wins over every tag
		}
	}
	d.bindings = union(d.bindings, q.bindings)
}

// checkUnread refuses a declared queue that makes sense only with a listener.
// Most likely its name is misspelt.
func (d *draft) checkUnread(read []*draft) {
	s := d.settings
	shaped := len(d.bindings) > 0 || s.Kind != "" || s.Retention != tags.Retention{} || s.Ordered != "" || s.Durable != "" || s.Instance != ""
	var cause string
	switch {
	case s.Instance.On():
		cause = fmt.Sprintf("queue %q is per instance, but no listener reads it", d.Base)
	case !shaped && len(d.setBy) > 0:
		cause = fmt.Sprintf("queue %q has only settings for its consumer, but no listener reads it", d.Base)
	default:
		return
	}
	var names []string
	for _, other := range read {
		names = append(names, other.Base)
	}
	d.add(d.where, cause+nearestOf(d.Base, names), "correct the name, add its listener, or remove the entry")
}

func nearestOf(name string, known []string) string {
	if len(known) == 0 {
		return ""
	}
	nearest, _ := mistake.Nearest(name, known)
	return fmt.Sprintf("; the nearest is %q", nearest)
}

func (m *member) shortName() string { return contract.BareName(m.Listener.Type) + "." + m.Method.Name }

func overrideHandlers(entries []DeclaredHandler, drafts []*draft, found *mistake.List) {
	var all []*member
	for _, d := range drafts {
		all = append(all, d.members...)
	}
	for _, e := range entries {
		given, report := tags.ParseMap[tags.Handler](e.Where, e.Settings)
		found.Add(report.Mistakes...)
		matches, wrong := findMembers(e.Where, strings.TrimSpace(e.Name), all)
		found.Add(wrong...)
		for _, m := range matches {
			m.override(e.Where, given.Chain)
			m.stepLost = m.stepLost || report.Lost("step")
			found.Add(m.limit(e.Where, given.Timeout)...)
		}
		if !report.Lost("cron") {
			overrideCrons(e.Where, given.Timing, matches, drafts)
		}
	}
}

// findMembers returns the handler that name stands for, once for each of its queues.
func findMembers(where, name string, all []*member) ([]*member, mistake.List) {
	for _, fits := range []func(*member) bool{
		func(m *member) bool { return m.Name == name },
		func(m *member) bool { return strings.EqualFold(m.Name, name) },
		func(m *member) bool { return strings.EqualFold(m.shortName(), name) },
	} {
		var matches []*member
		var names []string
		for _, m := range all {
			if fits(m) {
				matches, names = append(matches, m), union(names, []string{m.Name})
			}
		}
		if len(names) == 1 {
			return matches, nil
		}
		if len(names) > 1 {
			return nil, mistake.List{{
				Where: where, Cause: fmt.Sprintf("%q fits several handlers: %s", name, strings.Join(names, ", ")), Fix: "write one of these names in full",
			}}
		}
	}
	var known []string
	for _, m := range all {
		known = append(known, m.Name, m.shortName())
	}
	return nil, mistake.List{{
		Where: where, Cause: fmt.Sprintf("no handler is named %q", name) + nearestOf(name, known),
		Fix: "write Type.Method or package.Type.Method, or remove the entry",
	}}
}
