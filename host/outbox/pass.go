package outbox

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/store"
)

const (
	rowsPerPass    = 1000
	retriesPerPass = 256 // so that fresh rows never wait long for them
	bytesPerPass   = 4 << 20

	// A failed row waits firstWait, and then twice as long each time, for so many times.
	firstWait, doublings = time.Second, 8
	maxCause             = 1 << 10
)

// amount is how much a pass has found.
type amount int

const (
	noRows amount = iota
	someRows
	manyRows // more than it could take
)

// row is a stored message, and what becomes of it in a pass.
type row struct {
	store.Row
	message bus.Message
	task    bool
	sent    bool
	err     error // why it cannot be sent
}

// pass sends the next rows of up to so many lanes. The rows go only after their
// confirms, so a crash in between sends them twice.
func (r *relay) pass(ctx context.Context, lanes int) (amount, error) {
	// Waiting for the broker with a claim would keep the rows from other instances.
	if err := r.bus.Health(); err != nil {
		return noRows, err
	}
	claim, err := r.db.Claim(ctx, r.settings.Prefix, store.Limits{Lanes: lanes, Fresh: rowsPerPass, Retries: retriesPerPass, Bytes: bytesPerPass})
	if claim == nil {
		return noRows, err
	}
	var rows []*row
	var outcome store.Outcome
	for _, stored := range claim.Rows() {
		if stored.Behind {
			outcome.Held = append(outcome.Held, stored.ID)
			continue
		}
		next := &row{Row: stored}
		next.message, next.task, next.err = decode(stored.Properties, stored.Body)
		rows = append(rows, next)
	}
	r.pace.found(rows)

	outage := r.whileClaimed(ctx, claim, func(ctx context.Context) error { return r.deliver(ctx, rows) })
	outcome.Sent, outcome.Failed = r.conclude(rows)
	if err := claim.Finish(ctx, outcome); err != nil {
		r.unrecorded.Add(1)
		return noRows, errors.Join(outage, err)
	}
	if r.unrecorded.Store(0); outage != nil {
		return noRows, outage
	}
	return amountOf(claim.Rows()), nil
}

// whileClaimed renews the claim until work returns. It ends work's context if the claim or the broker is lost.
func (r *relay) whileClaimed(ctx context.Context, claim store.Claim, work func(context.Context) error) error {
	working, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	ended := make(chan error, 1)
	go func() { ended <- work(working) }()
	renew := time.NewTicker(store.ClaimLasts / 5)
	defer renew.Stop()
	for {
		select {
		case err := <-ended:
			return cmp.Or(context.Cause(working), err)
		case <-renew.C:
			if err := errors.Join(claim.Renew(ctx), r.bus.Health()); err != nil {
				cancel(err)
			}
		}
	}
}

func amountOf(rows []store.Row) amount {
	fresh, size := map[int64]int{}, 0
	for i := range rows {
		if size += len(rows[i].Properties) + len(rows[i].Body); rows[i].Attempts == 0 {
			fresh[rows[i].Lane()]++
		}
	}
	for _, n := range fresh {
		if n >= rowsPerPass/len(fresh) || size >= bytesPerPass {
			return manyRows
		}
	}
	return someRows
}

// conclude sorts out the rows that were sent and those that failed. It logs the first for each cause.
func (r *relay) conclude(rows []*row) (sent []int64, failed []store.Failure) {
	for _, row := range rows {
		switch {
		case row.sent:
			sent = append(sent, row.ID)
		case row.err != nil:
			// The spread parts rows that have failed together, in case some only shared the others' fate.
			pause := firstWait << min(row.Attempts, doublings)
			cause := strings.ReplaceAll(row.err.Error(), "\x00", "")
			failed = append(failed, store.Failure{ID: row.ID, Wait: pause + rand.N(pause/4), Cause: cause[:min(len(cause), maxCause)]})
			if r.causes.isDue(cause) {
				r.log.Error("a row cannot be sent; it is tried again, and only its key waits",
					"row", row.ID, "key", row.Key, "message", row.message.Name, "cause", cause)
			}
		}
	}
	return sent, failed
}
