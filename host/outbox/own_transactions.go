package outbox

import (
	"context"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/wait"
)

// ownTransactions is the [delivery.Schedule] of the host's publisher. Each call commits by itself.
type ownTransactions struct{ *relay }

func (o ownTransactions) Add(ctx context.Context, msgs []bus.Message, isTask func(int) bool, slot delivery.Slot) error {
	rows, err := o.toRows(msgs, isTask) // first, since the transaction lapses if it is idle
	if err != nil {
		return err
	}
	return o.write(ctx, func(ctx context.Context, w *writer) error { return w.schedule(ctx, rows, slot) })
}

func (o ownTransactions) Cancel(ctx context.Context, id string) (inTime bool, err error) {
	err = o.write(ctx, func(ctx context.Context, w *writer) error {
		inTime, err = w.Cancel(ctx, id)
		return err
	})
	return inTime, err
}

func (o ownTransactions) write(ctx context.Context, work func(context.Context, *writer) error) error {
	ctx, cancel := wait.Bounded(ctx, o.settings.PublishTimeout)
	defer cancel()
	w := &writer{relay: o.relay}
	defer w.ended()
	return o.db.Write(ctx, func(ctx context.Context, tx store.Writer) error {
		w.tx = tx
		return work(ctx, w)
	})
}
