package outbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/dispatch"
	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/wait"
)

const (
	// waitAtMost is how long a message waits at a time. Then its queue looks after it, so that no ack timeout passes.
	waitAtMost = 5 * time.Minute
	// These end a wait for a database that has gone silent.
	openTimeout   = 15 * time.Second
	commitTimeout = 30 * time.Second
	// These bound the pause between two tries at opening a message's transaction.
	tryFirst, tryLatest = 5 * time.Millisecond, 500 * time.Millisecond
)

// inbox runs each handler once for a message, in a transaction.
type inbox struct {
	*relay
	waiting reminder
	mishaps mishaps
}

// run is one call of once.
type run struct {
	*inbox
	id   store.ID
	seat *seat

	// ending is held to set tx or end it, since the room can roll it back.
	ending sync.Mutex
	tx     store.Tx
}

// once implements [dispatch.Inbox].
func (in *inbox) once(ctx context.Context, call dispatch.InboxCall, next func(context.Context) (dispatch.Effect, error)) (effect dispatch.Effect, err error) {
	d := delivery.From(ctx)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r := &run{inbox: in, id: store.ID{Handler: in.settings.Prefix + "/" + d.Queue + "/" + call.Handler, Message: call.MessageID}}
	r.seat = in.db.room.newSeat(d, in.log)
	r.seat.cancel, r.seat.rollBack = cancel, func() { _ = r.rollBack() }
	defer r.end()

	r.seat.watched(ctx, func(ctx context.Context) {
		var first *store.Receipt
		switch first, err = r.await(ctx, call); {
		case err != nil:
		case first != nil:
			effect = dispatch.Effect(*first)
		default:
			effect, err = r.handle(ctx, next)
		}
	})
	if stall, ok := errors.AsType[*stallError](context.Cause(ctx)); ok && err != nil {
		return effect, stall
	}
	if errors.Is(err, store.ErrLost) && ctx.Err() == nil {
		r.end()
		return effect, r.blame(ctx, err)
	}
	return effect, err
}

// end rolls back what has not been committed, and frees the seat.
func (r *run) end() {
	_ = r.rollBack() // either way it has changed nothing
	r.seat.leave()
}

func (r *run) rollBack() error {
	r.ending.Lock()
	defer r.ending.Unlock()
	if r.tx == nil {
		return nil
	}
	return r.tx.Rollback()
}

// await returns once the message has a transaction, or with the receipt of an earlier copy.
// Whatever goes wrong before the handler has begun is not the message's fault.
func (r *run) await(ctx context.Context, w dispatch.InboxCall) (*store.Receipt, error) {
	ctx, cancel := context.WithTimeout(ctx, waitAtMost)
	defer cancel()
	if w.Patience != nil {
		defer context.AfterFunc(w.Patience, cancel)()
	}
	var obstacle error
	for pause, began := tryFirst, time.Now(); ; pause = min(2*pause, tryLatest) {
		first, err := r.open(ctx, w.Waiter)
		if err == nil || errors.As(err, new(*stallError)) {
			return first, err
		}
		if r.end(); obstacle == nil || ctx.Err() == nil {
			obstacle = err
		}
		if ctx.Err() == nil && time.Since(began) > time.Second && r.waiting.isDue() {
			r.log.Warn("messages wait for the database, and use no attempt", "handler", r.id.Handler, "cause", err.Error())
		}
		takeBack := w.Lend()
		if errors.Is(err, errBusy) && pause == tryLatest {
			r.takeOver(ctx, w.Redelivered)
		}
		wait.For(ctx, pause)
		if takeBack(); ctx.Err() != nil {
			return nil, fmt.Errorf("inbox: %w: %w", dispatch.ErrPostponed, obstacle)
		}
	}
}

var errBusy = errors.New("another transaction is handling a copy of the message")

func (r *run) open(ctx context.Context, w dispatch.Waiter) (*store.Receipt, error) {
	if err := r.seat.take(ctx, w); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	tx, err := r.db.Begin(ctx)
	if err != nil {
		return nil, err
	}
	r.ending.Lock()
	r.tx = tx
	r.ending.Unlock()
	if r.seat.noteConnected(); r.id.Message == "" {
		return nil, nil
	}
	switch status, receipt, err := tx.Record(ctx, r.id); {
	case err != nil || status == store.New:
		return nil, err
	case status == store.Known:
		return &receipt, nil
	}
	return nil, errBusy
}

// handle runs the handler, and commits if that succeeds.
func (r *run) handle(ctx context.Context, next func(context.Context) (dispatch.Effect, error)) (dispatch.Effect, error) {
	w := &writer{relay: r.relay, tx: r.tx}
	sink := &delivery.Sink{
		Store: w.store, Schedule: w,
		Holder: r.seat.id, SmallPool: r.db.room.isSmall(), Calling: r.seat.noteCall,
	}
	effect, err := next(delivery.WithSink(context.WithValue(ctx, txKey{}, r.tx), r.bus, sink))
	if err != nil {
		err = r.tx.Explain(err)
	} else if err = r.commit(ctx, store.Receipt(effect)); err != nil {
		err = fmt.Errorf("inbox: %w", err)
	}
	w.ended()
	if lost := r.rollBack(); lost != nil && !errors.Is(err, store.ErrLost) {
		return effect, lostError{err}
	}
	if !errors.Is(err, store.ErrLost) {
		r.mishaps.forget(r.id)
	}
	return effect, err
}

func (r *run) commit(ctx context.Context, receipt store.Receipt) (err error) {
	r.ending.Lock()
	defer r.ending.Unlock()
	bounded, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	if r.id.Message != "" && (receipt.Stopped || receipt.Result != nil) {
		err = r.tx.Keep(bounded, r.id, receipt)
	}
	if err == nil {
		err = r.tx.Commit(bounded)
	}
	switch {
	case err == nil || ctx.Err() != nil:
	case bounded.Err() != nil:
		return fmt.Errorf("%w: a commit has had no answer for %v", store.ErrLost, commitTimeout)
	case errors.Is(err, sql.ErrTxDone) || errors.Is(err, pgx.ErrTxClosed):
		return fmt.Errorf("the handler has ended its transaction; leave committing and rolling back to the host: %w", err)
	}
	return err
}
