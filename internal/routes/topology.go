package routes

import (
	"fmt"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/contract"
)

// mainQueue is the queue itself, without its side queues.
func (d *draft) mainQueue() bus.Queue {
	var bindings []bus.Binding
	for _, h := range d.Handlers {
		bindings = append(bindings, h.Bindings...)
	}
	return bus.Queue{
		Name: d.Name, Kind: d.Kind, Bindings: union(bindings, d.bindings),
		Commands: d.Carries == contract.Command, Ordered: d.Ordered, Temporary: d.temporary(), Private: d.settings.Instance.On(),
	}
}

func (d *draft) topology(declared *declarations) bus.Topology {
	main := d.mainQueue()
	var side []bus.Queue
	if !d.NoAck {
		side = append(side, bus.Queue{Name: d.ErrorQueue(), Kind: bus.Quorum})
	}
	// A private queue ends with its process, so no message of its can kill a second one.
	if !d.NoAck && !main.Private {
		main.Quarantine = d.Name + ".quarantine"
		side = append(side, bus.Queue{Name: main.Quarantine, Kind: bus.Quorum})
	}
	if !d.InPlace {
		for _, delay := range union(d.Retry) {
			side = append(side, bus.Queue{Name: d.RetryQueue(delay), Kind: bus.Quorum, Delay: delay, Target: d.Name})
		}
	}
	return bus.Topology{Exchanges: declared.exchangesOf(main.Bindings), Queues: append([]bus.Queue{main}, side...)}
}

func (d *draft) checkSideQueues(all map[string]*draft) {
	for _, side := range d.Topology.Queues[1:] {
		if other := all[side.Name]; other != nil {
			d.add(other.where, fmt.Sprintf("queue %q has the name of a side queue of %q", side.Name, d.Base),
				"choose another name; nijn keeps failed messages in <queue>.error, <queue>.quarantine and <queue>.retry.<delay>")
		}
	}
}
