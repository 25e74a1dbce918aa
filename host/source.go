package host

import (
	"context"
	"sync/atomic"

	"github.com/nijn/nijn/bus"
)

// source is one consumer that feeds a queue's handlers, and its workers. Most
// queues have one. A stream has a second for its retries, and a replay of the
// audit log comes before the queue's own.
type source struct {
	bus.Consumer
	workers []worker
	replay  *replay // set if it reads the audit log
}

func (q *queue) subscription(name string) bus.Subscription {
	return bus.Subscription{Queue: name, Topology: q.Topology, Workers: q.Concurrency * max(q.Batch, 1), Prefetch: q.Prefetch}
}

// open attaches to the broker. No handler runs until the source is started.
func (q *queue) open(ctx context.Context, sub bus.Subscription, r *replay) (*source, error) {
	consumer, err := q.host.bus.Consume(ctx, sub)
	if err != nil {
		return nil, err
	}
	s := &source{Consumer: consumer, workers: make([]worker, q.Concurrency), replay: r}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.attached = append(q.attached, s)
	if q.taking.Err() != nil {
		s.Stop()
	}
	return s, nil
}

// openOwn attaches to the queue itself.
func (q *queue) openOwn(ctx context.Context) (*source, error) {
	sub := q.subscription(q.Name)
	if q.Kind == bus.Stream {
		sub.From = q.host.config.ListenFrom
	}
	return q.open(ctx, sub, nil)
}

func (q *queue) sources() []*source {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.attached
}

// start runs the source's workers. The last of them to end goes on to what follows a replay.
func (q *queue) start(s *source) {
	q.busy.Add(1)
	var left atomic.Int64
	left.Store(int64(len(s.workers)))
	done := func() {
		if left.Add(-1) > 0 {
			return
		}
		if s.replay != nil {
			q.join(s)
		}
		q.release()
	}
	gathering := make(chan struct{}, 1)
	var keys *partitions
	if q.Partitioned {
		keys = newPartitions()
	}
	for i := range s.workers {
		w := &s.workers[i]
		w.queue, w.deliveries, w.working, w.replay, w.done = q, s.Deliveries(), q.working, s.replay, done
		if w.partitions = keys; q.Batch > 0 {
			go w.workInBatches(gathering)
		} else {
			go w.work(nil)
		}
	}
}

func (q *queue) release() {
	if q.busy.Add(-1) == 0 {
		close(q.idle)
	}
}
