package host

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/nijn/nijn/bus"
)

// worker takes deliveries one at a time.
type worker struct {
	queue      *queue
	deliveries <-chan *bus.Delivery
	working    context.Context // ends when it is to start on nothing more
	done       func()
	replay     *replay    // set if it reads the audit log
	local      *localCall // set if it serves one call that bypasses the broker

	partitions *partitions // set if the queue has keys
	line       *line       // the key that it has in use

	running atomic.Pointer[handler] // where a drain can see it
}

var errGoexit = errors.New("the handler ended its goroutine, as runtime.Goexit and t.Fatal do")

// work ends when there are no more deliveries, or working ends. If a handler
// ends the goroutine, a new one takes over, and is given the interrupted job.
func (w *worker) work(j *job) {
	q := w.queue
	defer func() {
		if j == nil {
			w.done()
			return
		}
		if v := recover(); v != nil {
			panic(v) // handlers' panics are caught earlier; this one is the host's
		}
		if h := w.running.Swap(nil); h != nil {
			j.fail(h, errGoexit)
		} else {
			j = nil // it was not the handler, so nothing is known; the delivery stays unsettled
			q.ended.Add(1)
		}
		go w.work(j)
	}()
	for {
		if j == nil {
			d := w.take()
			if d == nil {
				return
			}
			q.begun.Add(1)
			j = q.newJob(w, d, nil)
		}
		q.process(j)
		if j = q.settle(j); j == nil {
			q.ended.Add(1)
		}
	}
}

func (w *worker) take() (d *bus.Delivery) {
	for {
		if w.partitions != nil {
			d = w.partitions.next(w)
		} else {
			d = w.next(w.working)
		}
		if d == nil || !w.queue.doubtful.Load() || w.local != nil || d.Hold(w.working, 0) {
			return d
		}
	}
}

// next returns nil if there are no more deliveries, or once ctx has ended.
func (w *worker) next(ctx context.Context) *bus.Delivery {
	if ctx.Err() != nil {
		return nil
	}
	select {
	case d := <-w.deliveries:
		return d
	default:
	}
	select {
	case d := <-w.deliveries:
		return d
	case <-ctx.Done():
		return nil
	}
}

// borrows reports whether the worker runs in the slot of the handler that called it.
func (w *worker) borrows() bool { return w.local != nil && w.local.borrowed }
