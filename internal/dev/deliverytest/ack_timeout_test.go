package deliverytest

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func TestTheAckTimeoutFailsOnlyAJobThatOutlastsIt(t *testing.T) {
	t.Parallel()
	node := rabbittest.New(t, rabbittest.Options{Config: "consumer_timeout = 2000"})
	// A channel looks for overdue deliveries once a minute, and rabbitmq.conf has no key for that.
	_, err := node.Ctl(t.Context(), "eval", "application:set_env(rabbit, channel_tick_interval, 200).")
	hosttest.Must(t, err)

	t.Run("a long job fails each attempt, one at a time", func(t *testing.T) {
		r, s, testEnd := newRabbitRig(t, node), manyWorkers.withShutdown(shortShutdown), t.Context()
		s.Queue.Retry = []time.Duration{10 * time.Millisecond}
		r.start(s, func(ctx context.Context, it item) error {
			err := hang(ctx, it)
			_ = take(500*time.Millisecond)(testEnd, it) // the message is back before this run has ended
			return err
		})
		r.send(s, r.items.next(0))
		r.awaitParked("consumer_timeout")
		r.expectNoOverlap()
		var attempts []int
		for _, run := range r.find() {
			attempts = append(attempts, run.attempt)
		}
		hosttest.Equal(t, "attempts", attempts, []int{1, 2})
	})

	t.Run("a long job is parked though instances take turns at it", func(t *testing.T) {
		r, s := newRabbitRig(t, node), manyWorkers.withShutdown(shortShutdown)
		s.Queue.Retry = []time.Duration{}
		r.start(s, hang)
		r.start(s, hang)
		r.send(s, r.items.next(0))
		r.awaitParked("consumer_timeout")
		r.expectNoOverlap()
	})

	t.Run("waiting for the inbox's database does not count", func(t *testing.T) {
		r, s := newRabbitRig(t, node), manyWorkers
		s.Inbox, s.Queue.Retry = true, []time.Duration{}
		r.start(s, take(1300*time.Millisecond)) // one at a time, as the database is SQLite
		r.send(s, r.items.spread(4, 4)...)
		r.awaitAll()
		r.expectNoRepeats()
	})

	t.Run("a batch that is too long is split", func(t *testing.T) {
		r, s := newRabbitRig(t, node), batched.withShutdown(shortShutdown)
		s.Queue.Retry = []time.Duration{10 * time.Millisecond, 10 * time.Millisecond}
		r.declare(s)
		r.send(s, r.items.spread(batchSize, 1)...)
		r.start(s, take(350*time.Millisecond))
		r.awaitAll()
	})

	t.Run("a timeout that is longer lifts it, and a pause, a rate and Later outlast it", func(t *testing.T) {
		const longer = 3 * time.Second
		limited, paced := manyWorkers, manyWorkers
		limited.Queue.Timeout, paced.Queue.Rate = time.Minute, "20/m"
		var rigs []*rig
		begin := func(s service, h handler, items int) {
			r := newRabbitRig(t, node)
			r.start(s, h)
			r.send(s, r.items.spread(items, 1)...)
			rigs = append(rigs, r)
		}
		// It pauses itself, since a job that waited for the test could outlast the ack timeout.
		var paused *instance
		rigs = append(rigs, newRabbitRig(t, node))
		paused = rigs[0].create(partitioned, only(1, func(context.Context, item) error { return paused.host.Pause(workQueue) }))
		hosttest.Must(t, paused.host.StartListening(t.Context()))
		rigs[0].send(partitioned, rigs[0].items.spread(5, 1)...)
		rigs[0].awaitHandled(1)
		begin(limited, take(longer), 1)
		begin(paced, succeed, 2)
		postponed := &postponer{}
		begin(partitioned, postponed.putOff(longer), 1)
		for _, r := range slices.Backward(rigs) {
			if r == paused.rig {
				hosttest.Must(t, paused.host.Resume(workQueue))
			}
			r.awaitAll()
			r.expectFirstAttemptsOnly()
		}
		postponed.expectNoneEarly(t)
	})

	t.Run("short jobs that wait their turn run once", func(t *testing.T) {
		const jobs = 8
		r := newRabbitRig(t, node)
		in := r.start(oneWorker, take(700*time.Millisecond))
		r.send(oneWorker, r.items.spread(jobs, 1)...)
		r.awaitAll()
		r.expectAcknowledged(in)
		r.expectFirstAttemptsOnly()
		hosttest.Equal(t, "runs", len(r.find()), jobs)
	})
}
