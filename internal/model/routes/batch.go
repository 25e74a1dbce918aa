package routes

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/contract/shape"
)

const (
	defaultBatch = 100
	defaultWait  = 10 * time.Millisecond
)

// element returns the message type of a parameter that is E, *E, []E or []*E.
func element(t shape.Type) shape.Type {
	if t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return contract.Deref(t)
}

// resolveBatch gathers messages on a queue where a method takes a slice of them.
func (d *draft) resolveBatch() {
	s := d.settings
	if !slices.ContainsFunc(d.Handlers, func(h *Handler) bool { return h.TakesSlice }) {
		if (s.Batch != 0 || s.Wait != 0) && len(d.Handlers) > 0 {
			d.add(cmp.Or(d.setBy["batch"], d.setBy["wait"]), fmt.Sprintf("batch or wait is set, but no method on queue %q takes a slice", d.Base),
				"let the method take []E, or remove them")
		}
		return
	}
	d.Batch, d.Wait = cmp.Or(int(s.Batch), defaultBatch), cmp.Or(time.Duration(s.Wait), defaultWait)
	if d.Carries == contract.Task && s.Concurrency == 0 {
		d.Concurrency = 1 // or 32 workers would each want a batch in hand
	}
	where := cmp.Or(d.setBy["batch"], d.where)
	switch {
	case slices.ContainsFunc(d.Handlers, func(h *Handler) bool { return h.Kind == contract.Command }):
		d.add(where, fmt.Sprintf("queue %q has commands, which are answered one by one, and a method that takes a slice", d.Base),
			"take one command at a time, on a queue without batches")
	case d.InPlace && len(d.Retry) > 0 || s.Partition != "" || d.Ordered && !d.stream():
		d.add(where, fmt.Sprintf("queue %q takes batches, so it cannot hold one message back for order or for a retry in place", d.Base),
			`remove ordered and partition; on a temporary queue, set retry to "none"`)
	case d.Prefetch > 0 && d.Prefetch < d.Batch:
		d.add(d.setBy["prefetch"], fmt.Sprintf("prefetch is %d, so a batch of %d would never fill", d.Prefetch, d.Batch), "raise prefetch, or remove it")
	}
}
