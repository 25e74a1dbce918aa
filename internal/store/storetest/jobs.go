package storetest

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/nijn/nijn/internal/store"
)

func job(rule string, until int) store.Job {
	return store.Job{Queue: "q", Task: "t", Rule: rule, Until: at(until)}
}

// ticked is a job that has had a tick.
func ticked(rule string, tick int) store.Job {
	j := job(rule, tick)
	j.LastTick = j.Until
	return j
}

// tick has a task that returns fault, and a row with the rule and the tick as its body.
func (r *rig) tick(rule string, tick int, fault error) error {
	return r.Store.Tick(r.ctx, "", job(rule, tick), func(context.Context) ([]store.Row, error) {
		return []store.Row{{Properties: "{}", Body: fmt.Append(nil, rule, tick)}}, fault
	})
}

func (r *rig) expectJobs(prefix string, want ...store.Job) {
	r.t.Helper()
	jobs, err := r.Store.Jobs(r.ctx, prefix)
	r.ok(err)
	equal(r, "jobs", jobs, want)
}

var jobChecks = []check{
	{"a job is noted when its rule changes, under its own prefix", func(r *rig) {
		r.ok(errors.Join(r.Store.NoteJob(r.ctx, "", job("a", 1)), r.Store.NoteJob(r.ctx, "", job("a", 2))))
		r.expectJobs("", job("a", 1))
		r.expectJobs("Shop")
		none := store.Job{Queue: "q", Task: "t"}
		r.ok(errors.Join(r.Store.NoteJob(r.ctx, "", none), r.Store.NoteJob(r.ctx, "Shop", job("b", 3))))
		r.expectJobs("", none)
	}},
	{"a tick runs once, whatever the rule, and commits with its row", func(r *rig) {
		var instances errgroup.Group
		for range 4 {
			instances.Go(func() error { return r.tick("a", 2, nil) })
		}
		r.ok(instances.Wait())
		r.ok(errors.Join(r.tick("a", 1, nil), r.Store.NoteJob(r.ctx, "", job("b", 9)), r.tick("b", 2, nil)))
		broken := errors.New("broken")
		equal(r, "the task's error is returned", errors.Is(r.tick("c", 3, broken), broken), true)
		r.ok(r.tick("a", 3, nil))
		equal(r, "ticks", r.send(), []string{"a2", "a3"})
		r.expectJobs("", ticked("a", 3))
	}},
	{"a job is rewound unless it has ticked meanwhile", func(r *rig) {
		r.ok(r.tick("a", 9, nil))
		for _, seen := range []int{8, 9} {
			j := ticked("b", seen)
			j.Until = at(1)
			rewound, err := r.Store.Rewind(r.ctx, "", j)
			r.ok(err)
			equal(r, "rewound", rewound, seen == 9)
		}
		r.expectJobs("", ticked("a", 1))
	}},
}
