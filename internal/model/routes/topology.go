package routes

import (
	"fmt"
	"slices"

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
	for i, q := range queues {
		// These are the queues from which handlers get their messages.
		if i == 0 || q.Name == d.Returns || slices.ContainsFunc(queues, func(of bus.Queue) bool { return of.Front == q.Name }) {
			queues[i].AckTimeout = d.ackTimeout()
		}
	}
	return bus.Topology{Exchanges: declared.exchangesOf(queues[0].Bindings), Queues: queues}
}

func (d *draft) ordinaryQueues() []bus.Queue {
	main := d.mainQueue()
	var side []bus.Queue
	if !d.NoAck {
		side = append(side, bus.Queue{Name: d.ErrorQueue(), Kind: bus.Quorum})
	}
	// A private queue ends with its process, so no message of its comes back to another.
	if !main.Private {
		if d.Ordered || d.Partitioned {
			main.Lock = sidequeue.Lock(d.Name)
			side = append(side, lockQueue(main.Lock))
		}
		if !d.NoAck || d.Kind == bus.Quorum && d.InOrder() {
			main.Front = sidequeue.Front(d.Name, d.Ordered)
			side = append(side, bus.Queue{Name: main.Front, Kind: bus.Quorum})
		}
		if !d.NoAck {
			main.Marks = sidequeue.Marks(d.Name)
			side = append(side, lockQueue(main.Marks))
		}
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
	main.Position, main.Marks = sidequeue.Position(d.Name), sidequeue.Marks(d.Name)
	queues := []bus.Queue{main, lockQueue(main.Position), {Name: d.ErrorQueue(), Kind: bus.Quorum}, lockQueue(main.Marks)}
	returns := bus.Queue{Name: d.Returns, Kind: bus.Quorum}
	if d.InPlace || len(d.Retry) == 0 {
		return append(queues, returns) // for what an operator retries
	}
	returns.Front = sidequeue.Front(d.Name, false)
	queues = append(queues, returns, bus.Queue{Name: returns.Front, Kind: bus.Quorum})
	return append(queues, d.delayQueues(d.Returns)...)
}

// lockQueue is a queue that one consumer has at a time.
func lockQueue(name string) bus.Queue { return bus.Queue{Name: name, Kind: bus.Quorum, Ordered: true} }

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
				"choose another name; nijn uses <queue>.error, .marks, .quarantine, .front, .lock, .position, .retry and .retry.<delay>")
		}
	}
}
