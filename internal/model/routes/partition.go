package routes

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/contract/shape"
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
		others := h.findKey(name)
		if h.PartitionKey != nil {
			continue
		}
		fix := "name an exported field that each of the queue's messages has, such as an id"
		if nearest, likely := mistake.Nearest(name, others); likely && nearest != name {
			fix = fmt.Sprintf("write partition:%q", nearest)
		}
		d.add(where, fmt.Sprintf("%s has no field %q that can be a key", contract.ShortName(h.Message), name), fix)
	}
	if len(d.Handlers) > 0 && !slices.ContainsFunc(d.Handlers, func(h *Handler) bool { return !h.Raw }) {
		d.add(where, fmt.Sprintf("queue %q has only raw handlers, so no field can be its key", d.Base), "remove partition, or take a typed event")
	}
}

// findKey makes the named field h's key. If it cannot be one, it returns the fields that may have been meant.
func (h *Handler) findKey(name string) (others []string) {
	if t, _ := contract.Read(shape.Of(h.Message)); t != nil && t.Protobuf {
		holder, keys := codec.ProtobufKeys(h.Message)
		if slices.Contains(keys, name) {
			h.PartitionKey, h.KeyGetter = holder, "Get"+name
		}
		return keys
	}
	if f, ok := h.Message.FieldByName(name); ok && f.IsExported() && f.Tag.Get("json") != "-" && contract.Deref(f.Type).Comparable() {
		h.PartitionKey = f.Index
	}
	for _, f := range reflect.VisibleFields(h.Message) {
		others = append(others, f.Name)
	}
	return others
}
