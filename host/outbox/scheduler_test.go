package outbox

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/testbus"
)

// flood is a store that always has more rows due, and a relay that is as far behind as the test says.
type flood struct {
	store.Store
	batches chan int
	delay   atomic.Int64
}

func (f *flood) MoveDue(_ context.Context, _ string, _ time.Time, limits store.Limits) (store.Moved, error) {
	f.batches <- limits.Fresh
	time.Sleep(time.Millisecond)
	return store.Moved{Rows: limits.Fresh, More: true}, nil
}

func (f *flood) Delay(context.Context, string) (time.Duration, error) {
	return time.Duration(f.delay.Load()), nil
}

func TestBatchesBeginSmallAndKeepPaceWithTheRelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &flood{batches: make(chan int, 1000)}
		f.delay.Store(int64(time.Minute))
		s := newScheduler(&service{db: &database{Store: f, room: newRoom(nil)}, bus: testbus.New(), settings: bus.Settings{}.WithDefaults()}, nil)
		ctx, stop := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() {
			_, err := s.moveAll(ctx, ctx)
			ended <- err
		}()
		time.Sleep(roomAtLatest * 3 / 2)
		hosttest.Equal(t, "batches behind a backlog", len(f.batches), 5)
		for _, want := range []int{50, 200, 800, 1000, 1000} {
			hosttest.Equal(t, "rows in a batch", <-f.batches, want)
		}
		f.delay.Store(0)
		if time.Sleep(roomyDelay); len(f.batches) < 50 {
			t.Errorf("%d batches once the relay has room, want them to follow each other at once", len(f.batches))
		}
		stop()
		hosttest.Must(t, <-ended)
	})
}
