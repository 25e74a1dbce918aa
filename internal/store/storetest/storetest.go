// Package storetest is the suite that every store passes.
package storetest

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/nijn/nijn/internal/store"
)

// Database is an empty database, with no tables.
type Database struct {
	Store store.Store
	// Exec runs a statement as an operator would, on a connection of its own.
	Exec func(query string) error
}

type check struct {
	name string
	run  func(*rig)
}

// Run runs each check on a new database.
func Run(t *testing.T, open func(*testing.T) Database) {
	for _, c := range slices.Concat(outboxChecks, inboxChecks, scheduleChecks, jobChecks) {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := &rig{Database: open(t), t: t, ctx: t.Context()}
			if r.Store.Prepare(r.ctx) == nil {
				t.Error("Prepare succeeds with no tables")
			}
			for range 2 {
				r.ok(r.Store.Migrate(r.ctx))
			}
			r.ok(r.Store.Prepare(r.ctx))
			c.run(r)
		})
	}
}

type rig struct {
	Database
	t   *testing.T
	ctx context.Context
}

func (r *rig) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func equal[T any](r *rig, what string, got, want T) {
	r.t.Helper()
	if !reflect.DeepEqual(got, want) {
		r.t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func (r *rig) begin() store.Tx {
	r.t.Helper()
	tx, err := r.Store.Begin(r.ctx)
	r.ok(err)
	r.t.Cleanup(func() { _ = tx.Rollback() })
	return tx
}

// add commits a row for each key, with the next id.
func (r *rig) add(keys ...string) {
	r.t.Helper()
	rows := make([]store.Row, len(keys))
	for i, key := range keys {
		rows[i] = store.Row{Key: key, Properties: "{}", Body: []byte("12345678")}
	}
	tx := r.begin()
	r.ok(tx.Append(r.ctx, "", rows))
	r.ok(tx.Commit(r.ctx))
}

var wide = store.Limits{Lanes: store.Lanes, Fresh: 1000, Retries: 1000, Bytes: 1 << 20}

// claim expects rows with these ids, of which one that is behind is negative. With none it returns nil.
func (r *rig) claim(limits store.Limits, want ...int64) store.Claim {
	r.t.Helper()
	c, err := r.Store.Claim(r.ctx, "", limits)
	r.ok(err)
	var got []int64
	if c != nil {
		r.t.Cleanup(func() { _ = c.Finish(r.ctx, store.Outcome{}) }) // or closing the pool would wait for it
		for _, row := range c.Rows() {
			if got = append(got, row.ID); row.Behind {
				got[len(got)-1] = -row.ID
			}
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Fatalf("claimed rows = %v, want %v", got, want)
	}
	return c
}

func (r *rig) finish(c store.Claim, o store.Outcome) {
	r.t.Helper()
	r.ok(c.Finish(r.ctx, o))
}

func (r *rig) expectBacklog(waiting, failed, due int64) {
	r.t.Helper()
	b, err := r.Store.Backlog(r.ctx, "")
	r.ok(err)
	equal(r, "waiting, failed and due", []int64{b.Waiting, b.Failed, b.Due}, []int64{waiting, failed, due})
}
