package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nijn/nijn/internal/store"
)

// at is so many nanoseconds into a year that the database's own clock is nowhere near.
func at(nanos int) time.Time { return time.Unix(7e9, int64(nanos)) }

func waiting(name string, due int, body string) store.Scheduled {
	return store.Scheduled{Name: name, Due: at(due), Row: store.Row{Properties: "{}", Body: []byte(body)}}
}

func (r *rig) trySchedule(prefix string, rows ...store.Scheduled) error {
	return r.Store.Write(r.ctx, func(ctx context.Context, w store.Writer) error { return w.Schedule(ctx, prefix, rows) })
}

func (r *rig) tryCancel(prefix string, names ...string) (cancelled []string, err error) {
	err = r.Store.Write(r.ctx, func(ctx context.Context, w store.Writer) error {
		cancelled, err = w.Cancel(ctx, prefix, names)
		return err
	})
	slices.Sort(cancelled)
	return cancelled, err
}

func (r *rig) cancel(prefix string, names ...string) []string {
	r.t.Helper()
	cancelled, err := r.tryCancel(prefix, names...)
	r.ok(err)
	return cancelled
}

func (r *rig) move(now int, limits store.Limits, want store.Moved) {
	r.t.Helper()
	got, err := r.Store.MoveDue(r.ctx, "", at(now), limits)
	r.ok(err)
	equal(r, fmt.Sprint("what was moved at ", now), got, want)
}

// send empties the outbox, and returns the bodies in order.
func (r *rig) send() (bodies []string) {
	r.t.Helper()
	for {
		c, err := r.Store.Claim(r.ctx, "", wide)
		if r.ok(err); c == nil {
			return bodies
		}
		var o store.Outcome
		for _, row := range c.Rows() {
			bodies, o.Sent = append(bodies, string(row.Body)), append(o.Sent, row.ID)
		}
		r.finish(c, o)
	}
}

func (r *rig) expectScheduled(prefix string, want int64) {
	r.t.Helper()
	n, err := r.Store.CountScheduled(r.ctx, prefix)
	r.ok(err)
	equal(r, "scheduled rows", n, want)
}

var scheduleChecks = []check{
	{"a row waits outside the outbox until its nanosecond, and comes out as it went in", func(r *rig) {
		row := store.Row{ID: 1, Key: "é'", Properties: `{"a":"\u0000"}`, Body: []byte{0, 255}}
		r.ok(r.trySchedule("", store.Scheduled{Row: row, Due: at(501)}, store.Scheduled{Row: store.Row{Properties: "{}"}, Due: at(502)}))
		r.move(500, wide, store.Moved{Next: at(501)})
		r.claim(wide)
		r.expectBacklog(0, 0, 0)
		r.expectScheduled("", 2)
		for after, want := range map[time.Time]time.Time{{}: at(501), at(501): at(502), at(502): {}} {
			next, err := r.Store.NextDue(r.ctx, "", after)
			r.ok(err)
			equal(r, "the next time", next, want)
		}
		r.move(501, wide, store.Moved{Rows: 1, Next: at(502)})
		r.expectScheduled("", 1)
		equal(r, "the row", r.claim(wide, 1).Rows()[0], row)
	}},
	{"rows move by time and then by age, within the limits", func(r *rig) {
		r.ok(r.trySchedule("", waiting("", 3, "e"), waiting("", 2, "b"), waiting("", 2, "c"), waiting("", 1, "a")))
		r.ok(r.trySchedule("", waiting("", 2, "d"), waiting("", 3, "f")))
		r.move(9, store.Limits{Fresh: 3, Bytes: 100}, store.Moved{Rows: 3, More: true})
		r.move(9, store.Limits{Fresh: 9, Bytes: 4}, store.Moved{Rows: 2, More: true})
		r.move(9, wide, store.Moved{Rows: 1})
		equal(r, "bodies", r.send(), strings.Fields("a b c d e f"))
	}},
	{"a name is replaced and cancelled, under its own prefix", func(r *rig) {
		const odd = `"{a,b}\ é'`
		r.ok(r.trySchedule("", waiting("a", 1, "first"), waiting(odd, 1, "odd"), waiting("NULL", 1, "null"), waiting("", 1, "nameless")))
		r.ok(r.trySchedule("Shop", waiting("a", 1, "other"), waiting("b", 1, "other")))
		r.ok(r.trySchedule("", waiting("a", 2, "second")))
		equal(r, "cancelled", r.cancel("", "NULL", odd, "b", ""), []string{odd, "NULL"})
		equal(r, "cancelled again", r.cancel("", odd), nil)
		equal(r, "cancelled of none", r.cancel(""), nil)
		r.move(1, wide, store.Moved{Rows: 1, Next: at(2)})
		r.move(2, wide, store.Moved{Rows: 1})
		equal(r, "cancelled too late", r.cancel("", "a"), nil)
		equal(r, "bodies", r.send(), []string{"nameless", "second"})
		r.expectScheduled("Shop", 2)
	}},
	{"many are set and cancelled in a transaction, and a rollback undoes both", func(r *rig) {
		var rows []store.Scheduled
		var names []string
		for i := range 600 {
			rows, names = append(rows, waiting(fmt.Sprint(i), 1, "")), append(names, fmt.Sprint(i))
		}
		r.ok(r.trySchedule("", rows[:550]...))
		tx := r.begin()
		r.ok(tx.Schedule(r.ctx, "", rows[500:]))
		cancelled, err := tx.Cancel(r.ctx, "", names[10:])
		r.ok(err)
		equal(r, "cancelled", len(cancelled), 590)
		r.ok(tx.Rollback())
		r.expectScheduled("", 550)
	}},
	{"writers of one name at once leave one row", func(r *rig) {
		var writers errgroup.Group
		for i := range 8 {
			rows := []store.Scheduled{waiting("a", i, ""), waiting("b", i, "")}
			writers.Go(func() error { return r.trySchedule("", rows[i%2], rows[1-i%2]) })
		}
		r.ok(writers.Wait())
		r.expectScheduled("", 2)
	}},
	{"a cancel finds a row that others keep cancelling and putting back", func(r *rig) {
		row := []store.Scheduled{waiting("a", 1, "")}
		r.ok(r.trySchedule("", row...))
		putBack := func(ctx context.Context, w store.Writer) error {
			cancelled, err := w.Cancel(ctx, "", []string{"a"})
			if err == nil && len(cancelled) == 0 {
				err = errors.New("a cancel has missed a row that was waiting all the time")
			}
			return errors.Join(err, w.Schedule(ctx, "", row))
		}
		var writers errgroup.Group
		writers.SetLimit(6)
		for range 40 {
			writers.Go(func() error { return r.Store.Write(r.ctx, putBack) })
		}
		r.ok(writers.Wait())
	}},
	{"in a race each row is either cancelled or moved", func(r *rig) {
		const n = 40
		var names []string
		for i := range n {
			names = append(names, fmt.Sprintf("%02d", i))
			r.ok(r.trySchedule("", waiting(names[i], i, names[i])))
		}
		var cancelled []string
		for i, name := range names {
			var racers errgroup.Group
			var won [2][]string
			for k := range won {
				racers.Go(func() error {
					_, err := r.Store.MoveDue(r.ctx, "", at(i), wide)
					return err
				})
				racers.Go(func() (err error) {
					won[k], err = r.tryCancel("", name)
					return err
				})
			}
			r.ok(racers.Wait())
			cancelled = slices.Concat(cancelled, won[0], won[1])
		}
		equal(r, "cancelled and moved", slices.Sorted(slices.Values(append(cancelled, r.send()...))), names)
	}},
}
