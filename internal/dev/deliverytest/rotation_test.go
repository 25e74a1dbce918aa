package deliverytest

import (
	"math"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

// A quorum queue keeps returned messages in the order of their return. So a
// consumer that takes a few of them, and returns those, rotates the queue.

func TestOrderSurvivesASuccessorThatTakesOnlyAFew(t *testing.T) {
	t.Parallel()
	for name, q := range orderKeepingQueues() {
		for ending, end := range map[string]func(*instance){"cut": cutOff, "stopped": stopOverdue} {
			t.Run(name+"/"+ending, func(t *testing.T) {
				r := onRabbit(t)
				s := q.fillAndReturn(r, r.items.spread(1200, keysFor(q.service)))
				for range 2 {
					successor := r.start(s, after(3, hang))
					r.awaitRuns(4, by(successor))
					end(successor)
				}
				r.start(s, succeed)
				r.awaitAll()
				r.expectOrder()
			})
		}
	}
}

func TestOrderOfLargeBodiesSurvivesASuccessorWithinTheBound(t *testing.T) {
	t.Parallel()
	// These run one by one, since each keeps a core busy.
	for _, name := range []string{"one worker, new queue", "partition, existing queue"} {
		t.Run(name, func(t *testing.T) {
			r, q := newRabbitRig(t, rabbittest.Shared(t)), orderKeepingQueues()[name]
			r.patience *= 2 // a successor copies them all before it runs any
			s := q.fillAndReturn(r, large(r.items.spread(pastHeapLimit, keysFor(q.service))))
			for _, end := range []func(*instance){cutOff, stopOverdue} {
				successor := r.startChild(s, after(3, hang))
				r.awaitRuns(4, by(successor))
				successor.awaitSteadyHeap()
				end(successor)
				successor.expectBoundedHeap()
			}
			last := r.startChild(s, succeed)
			r.awaitAll()
			r.expectOrder()
			last.expectBoundedHeap()
		})
	}
}

type orderKeepingQueue struct {
	service
	// unlimited says that the queue exists already, with the broker's delivery limit switched off.
	unlimited bool
}

func orderKeepingQueues() map[string]orderKeepingQueue {
	return map[string]orderKeepingQueue{
		"one worker, new queue":      {oneWorker, false},
		"one worker, existing queue": {oneWorker, true},
		"partition, new queue":       {partitioned, false},
		"partition, existing queue":  {partitioned, true},
	}
}

// fillAndReturn sends the items, and cuts off a consumer that holds up to 1,000
// of them. It returns the service that its successors run.
func (q orderKeepingQueue) fillAndReturn(r *rig, items []item) service {
	const held = 1000
	s := q.withShutdown(shortShutdown)
	if q.unlimited {
		declareUnlimited(r.rabbit)
	}
	first := r.start(s.withPrefetch(held), hang)
	r.send(s, items...)
	r.awaitRuns(1)
	r.await("the consumer's prefetch is full", func() bool { return r.broker.waiting() <= max(len(items)-held, 0) })
	cutOff(first)
	return s
}

func declareUnlimited(b *rabbitBroker) {
	limit := int64(-1)
	if version, _ := b.conn.Properties["version"].(string); version < "4" {
		limit = math.MaxInt32 // RabbitMQ 3 refuses -1
	}
	_, err := b.ch.QueueDeclare(workQueue, true, false, false, false, amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": limit})
	hosttest.Must(b.t, err)
}

// cutOff ends an instance that gets no chance to put anything in order.
func cutOff(in *instance) {
	in.disconnect()
	stopOverdue(in)
}

// stopOverdue ends the only instance, whose handlers hang, and waits until the broker knows.
func stopOverdue(in *instance) {
	_ = in.stop() // it names the handlers that it cancelled
	in.rig.await("the queue has no consumer", func() bool { return in.rig.rabbit.inspect(workQueue).Consumers == 0 })
}
