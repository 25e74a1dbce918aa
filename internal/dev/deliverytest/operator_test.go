package deliverytest

import (
	"context"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/internal/dev/hosttest"
)

func TestWhatAnOperatorRetriesRunsThoughItIsOlderThanListenFrom(t *testing.T) {
	forEach(t, map[string]service{"queue": oneWorker, "stream": stream}, func(t *testing.T, r *rig, s service) {
		first := r.start(s, func(context.Context, item) error { return exceptions.Permanent(errBroken) })
		r.send(s, r.items.next(0))
		parked := r.awaitParked(errBroken.Error())
		hosttest.Must(t, first.stop())
		r.start(s.listeningFrom(time.Now()), succeed)

		// This is what "nijn errors retry" does.
		wayBack := workQueue
		if s.Queue.Kind == bus.Stream {
			wayBack += ".retry"
		}
		retried, err := parked.Forward(wayBack, nil)
		hosttest.Must(t, err)
		hosttest.Must(t, r.sender.Publish(t.Context(), retried))
		r.awaitAll()
	})
}
