package routes

import (
	"fmt"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/sidequeue"
)

// mainQueue is the queue itself, without its side queues.
func (d *draft) mainQueue() bus.Queue {
	var bindings []bus.Binding
	for _, h := range d.Handlers {
		bindings = append(bindings, h.Bindings...)
	}
	bindings = union(bindings, d.bindings)
	if d.stream() {
		return bus.Queue{Name: d.Name, Kind: bus.Stream, Bindings: bindings, Retention: d.settings.Retention.Bounded()}
	}
	return bus.Queue{
		Name: d.Name, Kind: d.Kind, Bindings: bindings,
		Commands: d.Carries == contract.Command, Ordered: d.Ordered, Temporary: d.temporary(), Private: d.settings.Instance.On(),
	}
}

func (d *draft) topology(declared *declarations) bus.Topology {
	list := d.ordinaryQueues
	if d.stream() {
		list = d.streamQueues
	}
	queues := list()
	return bus.Topology{Exchanges: declared.exchangesOf(queues[0].Bindings), Queues: queues}
}

func (d *draft) ordinaryQueues() []bus.Queue {
	main := d.mainQueue()
	var side []bus.Queue
	if !d.NoAck {
		side = append(side, bus.Queue{Name: d.ErrorQueue(), Kind: bus.Quorum})
	}
	// A private queue ends with its process, so no message of its can kill a second one.
	if !d.NoAck && !main.Private {
		main.Quarantine = sidequeue.Quarantine(d.Name)
		side = append(side, bus.Queue{Name: main.Quarantine, Kind: bus.Quorum})
	}
	if !d.InPlace {
		side = append(side, d.delayQueues(d.Name)...)
	}
	return append([]bus.Queue{main}, side...)
}

func (d *draft) stream() bool { return bus.QueueKind(d.settings.Kind) == bus.Stream }

// streamQueues are the stream and its side queues. A retry comes back through
// an ordinary queue: in the stream, every later replay would meet it again.
func (d *draft) streamQueues() []bus.Queue {
	main := d.mainQueue()
	main.Position = sidequeue.Position(d.Name)
	queues := []bus.Queue{
		main,
		{Name: main.Position, Kind: bus.Quorum, Ordered: true},
		{Name: d.ErrorQueue(), Kind: bus.Quorum},
	}
	if d.Returns == "" {
		return queues
	}
	queues = append(queues,
		bus.Queue{Name: d.Returns, Kind: bus.Quorum, Quarantine: sidequeue.Quarantine(d.Name)},
		bus.Queue{Name: sidequeue.Quarantine(d.Name), Kind: bus.Quorum},
	)
	return append(queues, d.delayQueues(d.Returns)...)
}

func (d *draft) delayQueues(target string) (queues []bus.Queue) {
	for _, delay := range union(d.Retry) {
		queues = append(queues, bus.Queue{Name: d.RetryQueue(delay), Kind: bus.Quorum, Delay: delay, Target: target})
	}
	return queues
}

func (d *draft) checkSideQueues(all map[string]*draft) {
	for _, side := range d.Topology.Queues[1:] {
		if other := all[side.Name]; other != nil {
			d.add(other.where, fmt.Sprintf("queue %q has the name of a side queue of %q", side.Name, d.Base),
				"choose another name; nijn uses <queue>.error, .quarantine and .retry.<delay>, and for a stream also .position and .retry")
		}
	}
}
