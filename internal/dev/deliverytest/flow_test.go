package deliverytest

import (
	"context"
	"net/http"
	"path"
	"sync"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
)

// The rules of the flow are tested on a clock, in package host. These tests show that RabbitMQ bears them out.

func (s service) withRetry(delays ...time.Duration) service {
	s.Queue.Retry = append([]time.Duration{}, delays...)
	return s
}

func (s service) withBreaker(breaker string) service {
	s.Queue.Breaker = breaker
	return s
}

func TestAPausedInstanceHoldsNothingBack(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]service{
		"many workers": manyWorkers, "one worker": oneWorker.withPrefetch(8), "partition": partitioned, "ordered": ordered, "stream": stream,
	} {
		t.Run(name, func(t *testing.T) {
			r := onRabbit(t)
			r.declare(s)
			r.send(s, r.items.spread(50, 1)...)
			running := r.newGate()
			first := r.start(s, running.wait)
			r.awaitRuns(1)
			hosttest.Must(t, first.host.Pause(workQueue))
			running.open()
			second := r.start(s, succeed)
			r.awaitAll()
			hosttest.Must(t, first.host.Health())
			r.expectNoRepeats()

			first.reset()
			before := len(r.find(by(first)))
			r.send(s, r.items.spread(10, 1)...)
			r.awaitAll()
			hosttest.Equal(t, "runs of the paused instance since its reconnect", len(r.find(by(first)))-before, 0)

			hosttest.Must(t, second.stop())
			r.send(s, r.items.spread(10, 1)...)
			hosttest.Must(t, first.host.Resume(workQueue))
			r.awaitAll()
			if r.expectFirstAttemptsOnly(); s.Queue.Partition != "" || s.Queue.Ordered || s.Queue.Kind == bus.Stream {
				r.expectOrder()
			}
		})
	}
}

func TestAPausedTemporaryQueueDoesNotExpire(t *testing.T) {
	r, s := onRabbit(t), service{Expiry: 15 * time.Second} // so that a stall of the machine is shorter
	s.Queue.PerInstance = true
	in := r.start(s, succeed)
	hosttest.Must(t, in.host.Pause(workQueue))
	r.send(s, r.items.spread(5, 1)...)
	// One that has lost its consumer later than ours shows that ours would be gone.
	_, err := r.rabbit.ch.QueueDeclare("witness", true, false, false, false, map[string]any{"x-expires": (s.Expiry + time.Second).Milliseconds()})
	hosttest.Must(t, err)
	r.await("the witness has expired", func() bool { return !r.broker.has("witness") })
	hosttest.Must(t, in.host.Resume(workQueue))
	r.awaitAll()
	r.expectOrder()
}

func TestABreakerThatCyclesCostsTheBacklogNothing(t *testing.T) {
	t.Parallel()
	const probes = 8
	for name, s := range map[string]service{"many workers": manyWorkers, "one worker": oneWorker, "partition": partitioned, "stream": stream} {
		t.Run(name, func(t *testing.T) {
			r, s := onRabbit(t), s.withBreaker("1,150ms").withRetry(10*time.Millisecond)
			r.rabbit.setPolicy(`^(?!.*\.error$)`, map[string]any{"delivery-limit": 5})
			r.declare(s)
			r.send(s, r.items.spread(60, 20)...)
			outage := r.newGate()
			in := r.start(s, outage.untilOpen(fail))
			r.await("the breaker has cycled", func() bool { return len(r.log.Lines("the breaker is open, so the queue")) > probes })
			hosttest.Must(t, in.host.Health())
			outage.open()
			r.awaitAll()
			r.expectNoRepeats()
			r.expectNoSuspect()
			r.expectNoRun("were counted as a third attempt", func(r run) bool { return r.attempt > 2 })
			if s.Queue.Partition != "" {
				r.expectOrder()
			}
		})
	}
}

func TestABreakerGetsPastAPoisonMessage(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]service{"partition": partitioned, "stream": stream} {
		t.Run(name, func(t *testing.T) {
			r, s := onRabbit(t), s.withBreaker("1,100ms").withRetry(10*time.Millisecond)
			r.start(s, only(1, fail))
			r.send(s, r.items.next(0))
			r.awaitRuns(2)
			r.send(s, append(r.items.spread(200, 1), r.items.next(1))...)
			r.awaitParked(errBroken.Error())
			r.awaitHandled(r.items.count - 1)
		})
	}
}

// postponer puts each item off once, and notes those that come back early.
type postponer struct {
	mu    sync.Mutex
	due   map[int]time.Time
	early []int
}

func (p *postponer) putOff(d time.Duration) handler {
	p.due = map[int]time.Time{}
	return func(_ context.Context, it item) error {
		p.mu.Lock()
		defer p.mu.Unlock()
		due, seen := p.due[it.N]
		if !seen {
			p.due[it.N] = time.Now().Add(d)
			return listener.Later(d)
		}
		if time.Now().Before(due) {
			p.early = append(p.early, it.N)
		}
		return nil
	}
}

func (p *postponer) expectNoneEarly(t *testing.T) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	hosttest.Equal(t, "items that came early", p.early, nil)
}

func TestLaterIsNeverEarlyAcrossARestart(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]service{
		"delay queues": manyWorkers, "no retries": oneWorker.withRetry(), "partition": partitioned, "stream": stream,
	} {
		t.Run(name, func(t *testing.T) {
			r, p := onRabbit(t), &postponer{}
			handle := p.putOff(2500 * time.Millisecond)
			in := r.start(s, handle)
			r.send(s, r.items.spread(20, 20)...)
			r.awaitRuns(20)
			hosttest.Must(t, in.stop())
			r.start(s, handle)
			r.awaitAll()
			r.expectFirstAttemptsOnly()
			r.expectNoRepeats()
			p.expectNoneEarly(t)
		})
	}
}

func TestWhatIsPutOffWithNoDelayQueueHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]service{"one worker": oneWorker, "many workers": manyWorkers, "a prefetch of one": oneWorker.withPrefetch(1)} {
		t.Run(name, func(t *testing.T) {
			r, s := onRabbit(t), s.withRetry()
			r.start(s, func(_ context.Context, it item) error {
				if it.Key == 0 {
					return listener.Later(time.Hour)
				}
				return nil
			})
			r.send(s, r.items.spread(50, 1)...)
			for n := 1; n <= 2; n++ {
				r.awaitRuns(50)
				r.send(s, r.items.next(1))
				r.awaitHandled(n)
			}
			hosttest.Equal(t, "runs", len(r.find()), 52)
		})
	}
}

func TestAFullQueueTakesBackWhatIsPutOff(t *testing.T) {
	r, s := onRabbit(t), oneWorker.withRetry().withPrefetch(1)
	r.declare(s)
	r.send(s, r.items.spread(20, 1)...)
	r.rabbit.setPolicy("^"+workQueue+"$", map[string]any{"max-length": 1, "overflow": "reject-publish"})
	r.start(s, only(1, (&postponer{}).putOff(0)))
	r.awaitAll()
}

func TestASlowRateHoardsNothing(t *testing.T) {
	r, s := onRabbit(t), manyWorkers
	s.Queue.Rate = "1/h"
	r.declare(s)
	r.send(s, r.items.spread(40, 40)...)
	slow := r.start(s, succeed)
	r.awaitHandled(1)
	r.start(manyWorkers, succeed)
	r.awaitHandled(39)
	hosttest.Must(t, slow.stop())
	r.awaitAll()
	hosttest.Equal(t, "runs of the slow instance", len(r.find(by(slow))), 1)
}

func TestARateLeavesRoomForEveryWorker(t *testing.T) {
	r, s := onRabbit(t), manyWorkers
	s.Queue.Rate = "20/s"
	running := r.newGate()
	r.start(s, running.wait)
	r.send(s, r.items.spread(40, 40)...)
	r.awaitRuns(32)
	running.open()
	r.awaitAll()
}

// No policy raises a queue's own ack timeout.
func TestANewQueueLeavesRoomToRaiseATimeout(t *testing.T) {
	r, s := onRabbit(t), manyWorkers
	s.Queue.Timeout = 30 * time.Second
	r.declare(s)
	var queue struct{ Arguments map[string]any }
	hosttest.Must(t, r.rabbit.node.API(t.Context(), http.MethodGet, "queues/"+path.Base(r.rabbit.url)+"/"+workQueue, nil, &queue))
	hosttest.Equal(t, "its ack timeout", queue.Arguments["x-consumer-timeout"], any(float64((24 * time.Hour).Milliseconds())))
}

func TestAQueueThatExistsGetsAdviceOnALongTimeout(t *testing.T) {
	r, s := onRabbit(t), manyWorkers
	s.Queue.Timeout = 2 * time.Hour
	advice := func() []string { return r.log.Lines("set this policy", "queue=work ", "consumer-timeout", "7800000") }
	hosttest.Must(t, r.start(s, succeed).stop())
	hosttest.Equal(t, "advice for a new queue", advice(), nil)

	r = newRabbitRig(t, r.rabbit.node)
	r.declare(manyWorkers)
	r.start(s, succeed)
	hosttest.Equal(t, "lines of advice for one that exists", len(advice()), 1)
}
