package routes

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/nijn/nijn/internal/mistake"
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

// settleBatch gathers messages on a queue where a method takes a slice of them.
func (d *draft) settleBatch() {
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

// settlePartition finds the key's field in each handler's message.
func (d *draft) settlePartition() {
	name, where := d.settings.Partition, d.setBy["partition"]
	if name == "" {
		return
	}
	d.Partitioned = true
	if d.Ordered || d.Carries == contract.Command {
		d.add(where, fmt.Sprintf("queue %q is partitioned, which is for events and tasks that are not ordered as a whole", d.Base), "remove partition or ordered")
		return
	}
	for _, h := range d.Handlers {
		if h.Raw {
			continue
		}
		f, ok := h.Message.FieldByName(name)
		if ok && f.IsExported() && f.Tag.Get("json") != "-" && contract.Deref(f.Type).Comparable() {
			h.PartitionKey = f.Index
			continue
		}
		fix := "name an exported field that each of the queue's messages has, such as an id"
		var names []string
		for _, f := range reflect.VisibleFields(h.Message) {
			names = append(names, f.Name)
		}
		if nearest, likely := mistake.Nearest(name, names); likely && !ok {
			fix = fmt.Sprintf("write partition:%q", nearest)
		}
		d.add(where, fmt.Sprintf("%s has no field %q that can be a key", contract.ShortName(h.Message), name), fix)
	}
	if len(d.Handlers) > 0 && !slices.ContainsFunc(d.Handlers, func(h *Handler) bool { return !h.Raw }) {
		d.add(where, fmt.Sprintf("queue %q has only raw handlers, so no field can be its key", d.Base), "remove partition, or take a typed event")
	}
}
