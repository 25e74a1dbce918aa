package outbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

// counted is a bus that counts its Publish calls.
type counted struct {
	bus.Bus
	calls *atomic.Int32
}

func (c counted) Publish(ctx context.Context, msgs ...bus.Message) error {
	c.calls.Add(1)
	return c.Bus.Publish(ctx, msgs...)
}

func TestManyRowsThatCannotBeSentHoldUpNoOther(t *testing.T) {
	t.Parallel()
	const rows = 2500
	for name, tc := range map[string]struct {
		options []publisher.Option
		failed  int64
	}{
		"a missing queue":    {nil, rows},
		"a missing exchange": {[]publisher.Option{publisher.Exchange("missing")}, rows},
		"behind one row":     {[]publisher.Option{Key(keyInLane0("k"))}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			onEachBus(t, []string{"pgx", "sqlite"}, 4, func(t *testing.T, r *rig) {
				ctx, publishes := t.Context(), new(atomic.Int32)
				r.Bus = counted{r.Bus, publishes}
				box, h := r.start(hostbuilder.New())
				hosttest.Must(t, r.within(ctx, box, func(p *publisher.Publisher) error {
					return errors.Join(p.With(tc.options...).Publish(ctx, slices.Repeat([]publisher.Message{chore{}}, rows)...), p.Publish(ctx, noted{N: 1}))
				}))
				r.expect("seen", 1)
				hosttest.Must(t, box.Flush(ctx))
				status, err := box.Status(ctx)
				hosttest.Must(t, errors.Join(err, h.Health()))
				hosttest.Equal(t, "status", status, Status{Failed: tc.failed})
				if n, lines := publishes.Load(), len(r.Log.Lines("cannot be sent")); n > rows/2 || lines > 4 {
					t.Errorf("it took %d publishes and %d log lines", n, lines)
				}
			})
		})
	}
}

// picky refuses the messages whose bodies are in the set, as a broker does those over its size limit.
type picky struct {
	bus.Bus
	refuses *map[string]bool
}

func (p picky) Publish(ctx context.Context, msgs ...bus.Message) error {
	if slices.ContainsFunc(msgs, func(m bus.Message) bool { return (*p.refuses)[string(m.Body)] }) {
		return bus.ErrRefused
	}
	return p.Bus.Publish(ctx, msgs...)
}

func TestARowThatSharedTheFateOfRefusedOnesIsSentLater(t *testing.T) {
	inMemory(t, drivers[:1], 4, func(t *testing.T, r *rig) {
		b, refuses := r.Bus.(*testbus.Bus), map[string]bool{}
		var msgs []publisher.Message
		for n := range hopelessAfter + 1 {
			msgs, refuses[fmt.Sprintf(`{"N":%d}`, n)] = append(msgs, noted{N: n}), n < hopelessAfter
		}
		r.Bus = picky{b, &refuses}
		box, _ := r.start(hostbuilder.New())
		hosttest.Must(t, r.within(t.Context(), box, func(p *publisher.Publisher) error { return p.Publish(t.Context(), msgs...) }))
		r.expect("seen", hopelessAfter)
	})
}

func TestWaitTriesAFailedRowOnceMore(t *testing.T) {
	inMemory(t, drivers, 4, func(t *testing.T, r *rig) {
		b := r.Bus.(*testbus.Bus)
		box, _ := r.start(hostbuilder.New())
		b.RefuseNextPublish()
		r.commit(box, noted{})
		r.Log.Await("cannot be sent")
		r.commit(box, chore{})
		r.wait()
		hosttest.Equal(t, "messages and rows", []int{b.Queue("seen").Len(), r.count("nijn_outbox")}, []int{1, 1})
	})
}
