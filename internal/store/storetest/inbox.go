package storetest

import (
	"context"
	"time"

	"github.com/nijn/nijn/internal/store"
)

var anID = store.ID{Handler: "/q/h", Message: "\x00\xff"}

func (r *rig) record(tx store.Tx, id store.ID, want store.Status) store.Receipt {
	r.t.Helper()
	status, receipt, err := tx.Record(r.ctx, id)
	r.ok(err)
	equal(r, "status", status, want)
	return receipt
}

var inboxChecks = []check{
	{"an id is known once committed, to its own handler, with its receipt", func(r *rig) {
		tx := r.begin()
		r.record(tx, anID, store.New)
		r.ok(tx.Rollback())

		kept, bare := store.Receipt{Stopped: true, Result: []byte{0, 255}}, store.ID{Handler: "/q/other", Message: anID.Message}
		tx = r.begin()
		r.record(tx, anID, store.New)
		r.ok(tx.Keep(r.ctx, anID, kept))
		r.record(tx, bare, store.New)
		r.ok(tx.Keep(r.ctx, bare, store.Receipt{Stopped: true}))
		r.ok(tx.Commit(r.ctx))
		r.ok(tx.Rollback())

		tx = r.begin()
		equal(r, "receipt", r.record(tx, anID, store.Known), kept)
		equal(r, "receipt with no result", r.record(tx, bare, store.Known), store.Receipt{Stopped: true})
	}},
	{"a copy cannot begin beside the first", func(r *rig) {
		r.record(r.begin(), anID, store.New)
		if !r.Store.Pool().OneWriter {
			r.record(r.begin(), anID, store.Busy)
			return
		}
		brief, cancel := context.WithTimeout(r.ctx, 20*time.Millisecond)
		defer cancel()
		_, err := r.Store.Begin(brief)
		equal(r, "the error of a second Begin", err, context.DeadlineExceeded)
	}},
	{"a transaction outlives the context that opened it", func(r *rig) {
		opening, cancel := context.WithCancel(r.ctx)
		tx, err := r.Store.Begin(opening)
		cancel()
		r.ok(err)
		r.record(tx, anID, store.New)
		r.ok(tx.Commit(r.ctx))
	}},
	{"only old ids are forgotten", func(r *rig) {
		tx := r.begin()
		r.record(tx, anID, store.New)
		r.ok(tx.Commit(r.ctx))
		time.Sleep(5 * time.Millisecond)
		for _, step := range []struct {
			start string
			age   time.Duration
			want  store.Status
		}{{"/", time.Hour, store.Known}, {"Shop/", time.Millisecond, store.Known}, {"/", time.Millisecond, store.New}} {
			more, err := r.Store.Forget(r.ctx, step.start, step.age)
			r.ok(err)
			equal(r, "more", more, false)
			tx = r.begin()
			r.record(tx, anID, step.want)
			r.ok(tx.Rollback())
		}
	}},
}
