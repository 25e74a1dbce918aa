package routes

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
)

// resolvePartition finds the key's field in each handler's message.
func (d *draft) resolvePartition() {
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
