package routes

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nijn/nijn/internal/model/calendar"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/tags"
)

// cronDraft is the timing of one task on one queue, which all steps of its chain share.
type cronDraft struct {
	tags.Timing
	name    string
	handler *member
	where   string // the last place that spoke of it
}

// cronOf returns the draft for m's task, or nil if it has none.
func (d *draft) cronOf(m *member) *cronDraft {
	if i := slices.IndexFunc(d.crons, func(c *cronDraft) bool { return slices.Contains(m.Names, c.name) }); i >= 0 {
		return d.crons[i]
	}
	return nil
}

func (d *draft) addCron(where string, m *member, timing tags.Timing) {
	switch c := d.cronOf(m); {
	case timing == tags.Timing{}:
	case m.Kind != contract.Task:
		d.add(where, fmt.Sprintf("cron and zone are for tasks, and %s takes %s", m.Name, kinds[m.Kind].noun),
			"let it take a struct that embeds publisher.DomainTask, with a listener.Task marker")
	case len(m.Names) == 0: // its name was a mistake
	case c == nil:
		d.crons = append(d.crons, &cronDraft{Timing: timing, name: m.Names[0], handler: m, where: where})
	default:
		_, conflicts := tags.Merge(&c.Timing, timing)
		for _, pair := range conflicts {
			d.add(where, fmt.Sprintf("task %q on queue %q has %s here, but %s at %s", c.name, d.Base, pair[1], pair[0], c.where),
				"keep one; for a second schedule, add a second task type")
		}
	}
}

// overrideCrons gives a timing to the task of a handler, which has a member for each of its queues.
func overrideCrons(where string, timing tags.Timing, members []*member, drafts []*draft) {
	if timing == (tags.Timing{}) {
		return
	}
	var bare []*draft // the queues on which the task has no timing yet
	for _, m := range members {
		d := drafts[slices.IndexFunc(drafts, func(d *draft) bool { return slices.Contains(d.members, m) })]
		if c := d.cronOf(m); c != nil {
			tags.Override(&c.Timing, timing)
			c.where = where
		} else {
			bare = append(bare, d)
		}
	}
	switch {
	case len(bare) == 0 || len(bare) < len(members):
	case len(bare) > 1 && timing.Cron.On() && members[0].Kind == contract.Task:
		bare[0].add(where, fmt.Sprintf("%s is on the queues %q and %q, so it is unclear where its ticks go", members[0].Name, bare[0].Base, bare[1].Base),
			"put a cron tag on the marker that is meant; this entry then overrides it")
	default:
		bare[0].addCron(where, members[0], timing)
	}
}

// checkCrons drops the timings that it refuses, as it runs both before and after the tags are overridden.
func (d *draft) checkCrons() {
	d.crons = slices.DeleteFunc(d.crons, func(c *cronDraft) bool {
		switch {
		case c.Cron == "":
			d.add(c.where, fmt.Sprintf("task %q has a zone but no cron, so nothing would send it", c.name), `add an expression, such as cron:"0 2 * * *", or remove zone`)
		case c.Cron.On() && d.settings.Instance.On():
			d.settings.Instance = "" // or its having tasks at all would be a second mistake
			d.add(c.where, fmt.Sprintf("task %q has cron, which ticks once for all instances, but queue %q is per instance", c.name, d.Base),
				"remove instance; to reach every instance, let the task's handler publish an event")
		default:
			return false
		}
		return true
	})
}

func (d *draft) resolveCrons() (crons []Cron) {
	d.checkCrons()
	for _, c := range d.crons {
		if !c.Cron.On() {
			continue
		}
		// Package tags has checked both.
		schedule, _ := calendar.Parse(string(c.Cron))
		zone, _ := time.LoadLocation(string(c.Zone))
		crons = append(crons, Cron{
			Queue: d.Base, Name: c.name, Message: c.handler.Message, Expression: string(c.Cron), Zone: string(cmp.Or(c.Zone, "UTC")),
			Next: func(after time.Time) time.Time { return schedule.Next(after, zone) },
		})
	}
	return crons
}
