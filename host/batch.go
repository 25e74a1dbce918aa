package host

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/nijn/nijn/internal/delivery"
)

// workInBatches is work for a queue on which a method takes a slice. One
// worker gathers at a time, so that they do not each get a part of a batch.
func (w *worker) workInBatches(gathering chan struct{}) {
	defer w.done()
	q := w.queue
	for {
		gathering <- struct{}{}
		jobs := w.gather()
		<-gathering
		if len(jobs) == 0 {
			return
		}
		q.batchSlots <- struct{}{}
		q.processBatch(jobs)
		<-q.batchSlots
		for _, j := range jobs {
			q.settle(j)
			q.ended.Add(1)
		}
	}
}

// gather waits for a first delivery, and then until the batch is full or its wait is over.
func (w *worker) gather() (jobs []*job) {
	q := w.queue
	d := w.next(w.working)
	if d == nil {
		return nil
	}
	waiting, cancel := context.WithDeadline(w.working, time.Now().Add(q.Wait))
	defer cancel()
	for ; d != nil; d = w.next(waiting) {
		q.begun.Add(1)
		if jobs = append(jobs, q.newJob(w, d, nil)); len(jobs) == q.Batch {
			break
		}
	}
	return jobs
}

// processBatch gives each handler in turn all the messages that it takes.
func (q *queue) processBatch(jobs []*job) {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return !q.begin(j) })
	for _, h := range q.handlers {
		var group []*job
		var msgs []reflect.Value
		for _, j := range jobs {
			if !slices.Contains(j.candidates, h) || !j.isDue(h) {
				continue
			}
			var msg reflect.Value
			if err := q.guard(j, h, func() (err error) { msg, err = h.decode(&j.delivery.Message); return err }); err != nil {
				j.fail(h, err)
			} else {
				group, msgs = append(group, j), append(msgs, msg)
			}
		}
		if h.TakesSlice && len(group) > 0 {
			q.runTogether(h, group, msgs)
			continue
		}
		for i := range group {
			q.runTogether(h, group[i:i+1], msgs[i:i+1])
		}
	}
	for _, j := range jobs {
		q.end(j)
	}
}

// runTogether calls h once for a group. If that fails, it tries each half, so
// that in the end only the messages that fail on their own count as failed.
func (q *queue) runTogether(h *handler, group []*job, msgs []reflect.Value) {
	first := group[0]
	chain := first.chain // before the call, which may change it
	err := q.callApart(h, group, msgs)
	switch {
	case err == nil:
		for _, j := range group {
			if j.handled = append(j.handled, h); first.chain != chain {
				j.chain = first.chain // a Stop is for the whole batch
			}
		}
	case len(group) == 1 || q.host.handling.Err() != nil:
		for _, j := range group {
			j.fail(h, err)
		}
	default:
		for i, j := range group {
			msgs[i], _ = h.decode(&j.delivery.Message) // afresh, as the handler may have changed them
		}
		half := len(group) / 2
		q.runTogether(h, group[:half], msgs[:half])
		q.runTogether(h, group[half:], msgs[half:])
	}
}

// callApart calls h on a goroutine of its own, which it is free to end.
func (q *queue) callApart(h *handler, group []*job, msgs []reflect.Value) error {
	first, msg := group[0], msgs[0]
	ctx := first.ctx
	if h.TakesSlice {
		slice := reflect.MakeSlice(h.Method.Type.In(h.Method.Type.NumIn()-1), len(msgs), len(msgs))
		ctx.Batch = make([]*delivery.Context, len(group))
		for i, m := range msgs {
			if !h.ByPointer {
				m = m.Elem()
			}
			slice.Index(i).Set(m)
			ctx.Batch[i] = &group[i].ctx
		}
		msg = reflect.New(slice.Type())
		msg.Elem().Set(slice)
	}

	first.worker.running.Store(h)
	defer first.worker.running.Store(nil)
	result := make(chan error)
	go func() {
		err := errGoexit
		defer func() { result <- err }()
		err = q.guard(first, h, func() error { return q.through(&ctx, h.middleware, first, h, msg) })
	}()
	return <-result
}
