package deliverytest

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
)

// passProbe sends a task and waits for it. By then, all that was ahead of it has been delivered.
func (r *rig) passProbe() {
	r.t.Helper()
	probe := r.items.next(-1)
	r.send(manyWorkers, probe)
	r.await("a new task is handled", func() bool { return r.succeeded(probe.N) > 0 })
}

// expectSettled first lets the instance settle what has come back to it, which a stop would give back instead.
func (r *rig) expectSettled(in *instance) {
	r.t.Helper()
	r.passProbe()
	hosttest.Must(r.t, in.host.WaitIdle(r.t.Context(), time.Second))
	r.expectAcknowledged(in)
}

func TestAJobRunsOnceThroughConnectionResets(t *testing.T) {
	onEachBus(t, func(t *testing.T, r *rig) {
		job := r.newGate()
		in := r.start(manyWorkers, only(1, job.wait))
		r.send(manyWorkers, r.items.next(0))
		r.awaitRuns(1)
		for range manyReturns {
			in.reset()
			r.passProbe()
			if r.expectNoOverlap(); t.Failed() {
				return
			}
		}
		job.open()
		r.awaitAll()
		r.expectSettled(in)
		hosttest.Equal(t, "runs of the job", len(r.find(of(1))), 1)
	})
}

func TestAJobThatEndsDuringAnOutageDoesNotRunAgain(t *testing.T) {
	onEachBus(t, func(t *testing.T, r *rig) {
		job := r.newGate()
		in := r.start(manyWorkers, job.wait)
		r.send(manyWorkers, r.items.next(0))
		r.awaitRuns(1)
		in.disconnect()
		job.open()
		r.awaitHandled(1)
		in.reconnect()
		r.expectSettled(in)
		r.expectNoRepeats()
	})
}

func TestAStopWhileCutOffIsNoDeath(t *testing.T) {
	r, s := onRabbit(t), manyWorkers.withShutdown(shortShutdown)
	r.declare(s)
	r.send(s, r.items.next(0))
	for range manyReturns {
		in := r.start(s, hang)
		r.awaitRuns(1, by(in))
		in.disconnect()
		hosttest.Mentions(t, in.stop(), "shutdown timeout")
	}
	r.start(s, succeed)
	r.awaitAll()
	r.expectNoSuspect()
}

// Instances that share no TMPDIR have only this.
func TestAStopWaitsOutAShortOutageToWithdrawItsMarks(t *testing.T) {
	r, job := onRabbit(t), manyWorkers.withShutdown(2*time.Minute)
	r.declare(job)
	r.send(job, r.items.next(0))
	first := r.start(job.withShutdown(shortShutdown), hang)
	r.awaitRuns(1)
	hosttest.Mentions(t, first.stop(), "shutdown timeout") // only a returned message is marked

	work := r.newGate()
	second := r.start(job, work.wait)
	r.awaitRuns(1, by(second))
	second.disconnect()
	work.open()
	defer time.AfterFunc(4*time.Second, second.proxy.Up).Stop()
	hosttest.Must(t, second.stop())
	if lines := r.log.Lines("cannot withdraw the marks"); len(lines) > 0 {
		t.Errorf("the stop gave up on the broker: %v", lines)
	}
}

func TestAStopOnASilentConnectionIsNotClean(t *testing.T) {
	r := onRabbit(t)
	job := r.newGate()
	in := r.start(manyWorkers.withShutdown(time.Minute), job.wait)
	r.send(manyWorkers, r.items.next(0))
	r.awaitRuns(1)
	in.proxy.Silence()
	job.open()
	hosttest.Mentions(t, in.stop(), "may come again")
}

func TestInstancesThatStayCutOffAreNotDead(t *testing.T) {
	r := onRabbit(t)
	r.declare(manyWorkers)
	r.send(manyWorkers, r.items.next(0))
	for range manyReturns {
		in := r.start(manyWorkers.withShutdown(shortShutdown), r.newGate().wait)
		r.awaitRuns(1, by(in))
		in.disconnect()
	}
	r.start(manyWorkers, succeed)
	r.awaitAll()
	r.expectNoSuspect()
}

func TestNewTasksStartBesideThoseThatAResetInterrupted(t *testing.T) {
	onEachBus(t, func(t *testing.T, r *rig) {
		const jobs = 8
		long := r.newGate()
		in := r.start(manyWorkers, func(ctx context.Context, it item) error {
			if it.N > jobs {
				return nil
			}
			return long.wait(ctx, it)
		})
		r.send(manyWorkers, r.items.spread(jobs, jobs)...)
		r.awaitRuns(jobs)
		for range 3 {
			in.reset()
			r.passProbe()
		}
		long.open()
		r.awaitAll()
		r.expectSettled(in)
		hosttest.Equal(t, "runs of the long jobs", len(r.find(func(r run) bool { return r.n <= jobs })), jobs)
	})
}

// Among so many resets, some take a delivery just as its attempt ends.
func TestNoRetryIsForgottenInAStormOfResets(t *testing.T) {
	t.Parallel()
	const keys, resets = 200, 500
	r, s := newMemoryRig(t), partitioned
	s.Queue.Retry = slices.Repeat([]time.Duration{time.Millisecond}, 20)
	mended := r.newGate()
	r.start(s, mended.untilOpen(func(ctx context.Context, it item) error {
		if listener.Delivery(ctx).Attempt == len(s.Queue.Retry) {
			return mended.wait(ctx, it)
		}
		return errBroken
	}))
	r.send(s, r.items.spread(keys, keys)...)
	for range resets {
		time.Sleep(2 * time.Millisecond)
		r.memory.Down()
		r.memory.Up()
	}
	mended.open()
	r.awaitAll()
}

func TestAFailureIsRetriedThoughBothItsDeliveryAndItsMoveAreLost(t *testing.T) {
	r, s := onRabbit(t), manyWorkers
	s.Queue.Retry = []time.Duration{time.Minute}
	job := r.newGate()
	in := r.start(s, only(1, func(ctx context.Context, it item) error {
		_ = job.wait(ctx, it)
		return errBroken
	}))
	const delayQueue = workQueue + ".retry.1m"
	empty := r.rabbit.fill(delayQueue)
	r.send(s, r.items.next(0))
	r.awaitRuns(1)
	in.disconnect()
	job.open()
	in.reconnect()
	for range 2 {
		r.passProbe()
		time.Sleep(200 * time.Millisecond) // for the move to be refused
		in.reset()
	}
	empty()
	r.await("the task waits for its retry", func() bool { return r.rabbit.inspect(delayQueue).Messages > 0 })
}
