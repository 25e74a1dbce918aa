package storetest

import (
	"slices"
	"time"

	"github.com/nijn/nijn/internal/store"
)

func failing(wait time.Duration, ids ...int64) (o store.Outcome) {
	for _, id := range ids {
		o.Failed = append(o.Failed, store.Failure{ID: id, Wait: wait, Cause: `it's "broken"`})
	}
	return o
}

// The keys "a", "b" and "" are in three different lanes.
var outboxChecks = []check{
	{"a row comes out as it went in, under its own prefix", func(r *rig) {
		rows := []store.Row{{ID: 1, Key: "é'", Properties: `{"a":"\u0000"}`, Body: []byte{0, 255}}, {ID: 2, Key: "é'", Properties: "{}"}}
		tx := r.begin()
		r.ok(tx.Append(r.ctx, "Shop", rows))
		r.ok(tx.Commit(r.ctx))
		r.claim(wide)
		c, err := r.Store.Claim(r.ctx, "Shop", wide)
		r.ok(err)
		defer r.finish(c, store.Outcome{})
		equal(r, "the first row", c.Rows()[0], rows[0])
		equal(r, "the size of no body", len(c.Rows()[1].Body), 0)
	}},
	{"a rollback leaves nothing", func(r *rig) {
		tx := r.begin()
		r.ok(tx.Append(r.ctx, "", []store.Row{{Properties: "{}"}}))
		r.claim(wide)
		r.ok(tx.Rollback())
		r.claim(wide)
		r.expectBacklog(0, 0, 0)
	}},
	{"a lane has one claim at a time, and the oldest goes first", func(r *rig) {
		r.add("b", "a", "b", "")
		one := wide
		one.Lanes = 1
		first, second := r.claim(one, 1, 3), r.claim(wide, 2, 4)
		r.claim(wide)
		r.ok(first.Renew(r.ctx))
		r.ok(r.Store.Reclaim(r.ctx, ""))
		r.finish(first, store.Outcome{Sent: []int64{1}})
		r.finish(second, store.Outcome{Sent: []int64{2, 4}})
		r.claim(wide, 3)
	}},
	{"a claim keeps to its limits, and fresh rows come before retries", func(r *rig) {
		r.add(slices.Repeat([]string{""}, 6)...)
		r.finish(r.claim(store.Limits{Lanes: 1, Fresh: 3, Retries: 1, Bytes: 1000}, 1, 2, 3), failing(0, 1))
		r.finish(r.claim(store.Limits{Lanes: 1, Fresh: 2, Retries: 1, Bytes: 1000}, 2, 3, 1), store.Outcome{})
		r.claim(store.Limits{Lanes: 1, Fresh: 9, Retries: 9, Bytes: 11}, 2, 3)
	}},
	{"a failed row waits for its time, and counts its attempts", func(r *rig) {
		r.add("", "")
		r.finish(r.claim(wide, 1, 2), failing(time.Hour, 1))
		r.expectBacklog(1, 1, 0)
		r.finish(r.claim(wide, 2), store.Outcome{Sent: []int64{2}})
		r.claim(wide)
		r.ok(r.Store.Hasten(r.ctx, ""))
		r.expectBacklog(0, 1, 1)
		equal(r, "attempts", r.claim(wide, 1).Rows()[0].Attempts, 1)
	}},
	{"the rows behind a failed one are held until it is sent", func(r *rig) {
		r.add("a", "a", "b")
		r.finish(r.claim(wide, 1, 2, 3), failing(time.Hour, 1))
		r.expectBacklog(1, 1, 0)
		r.finish(r.claim(wide, -2, 3), store.Outcome{Held: []int64{2}, Sent: []int64{3}})
		r.claim(wide)
		r.add("a")
		r.ok(r.Store.Hasten(r.ctx, ""))
		r.finish(r.claim(wide, -4, 1), store.Outcome{Held: []int64{4}, Sent: []int64{1}})
		r.claim(wide, 2, 4)
	}},
	{"or until an operator deletes it, even during a claim", func(r *rig) {
		r.add("a", "a")
		r.finish(r.claim(wide, 1, 2), failing(time.Hour, 1))
		r.finish(r.claim(wide, -2), store.Outcome{Held: []int64{2}})
		r.add("a")
		c := r.claim(wide, -3)
		r.ok(r.Exec("DELETE FROM nijn_outbox WHERE id = 1"))
		r.finish(c, store.Outcome{Held: []int64{3}})
		r.claim(wide, 2, 3)
	}},
	{"the delay is that of fresh rows", func(r *rig) {
		delay := func() time.Duration {
			d, err := r.Store.Delay(r.ctx, "")
			r.ok(err)
			return d
		}
		equal(r, "the delay of no rows", delay(), 0)
		r.add("a")
		time.Sleep(20 * time.Millisecond)
		if d := delay(); d < 20*time.Millisecond || d > time.Minute {
			r.t.Errorf("delay = %v, want a little over 20ms", d)
		}
		r.finish(r.claim(wide, 1), failing(0, 1))
		equal(r, "the delay of a failed row", delay(), 0)
	}},
}
