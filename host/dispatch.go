package host

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
)

// process runs the handlers that take the message and that the job has not run yet.
func (q *queue) process(j *job) {
	if !q.begin(j) {
		return
	}
	for _, h := range j.candidates {
		if j.isDue(h) {
			q.run(j, h)
		}
	}
	q.end(j)
}

// begin reports whether any handler may run.
func (q *queue) begin(j *job) bool {
	j.takes = q.filter(j)
	switch {
	case j.delivery.Lethal:
		j.fail(nil, errLethal)
		return false
	case q.NoAck && j.delivery.Redelivered:
		q.skip(j, &q.interrupted, 0)
		return false
	}
	return (q.Carries != contract.Event || !q.isTooOld(j) && !q.isForOthers(j)) && q.admit(j)
}

// isDue reports whether it is h's turn to run. A step that is stopped counts as handled, so that no retry runs it.
func (j *job) isDue(h *handler) bool {
	if !j.takes.handler(h) || j.isDoneWith(h) {
		return false
	}
	if h.Step > 0 && j.chain == chainStopped {
		j.handled = append(j.handled, h)
	}
	return h.Step == 0 || j.chain == chainRuns
}

func (q *queue) end(j *job) {
	if len(j.handled)+len(j.failures) == 0 {
		j.fail(nil, q.whyUnhandled(j))
	}
}

// chainState says whether a job's next step may run.
type chainState uint8

const (
	chainRuns chainState = iota
	chainStopped
	chainBroken
)

// candidates returns the handlers that take a message of this name, in order.
func (q *queue) candidates(name string) []*handler {
	if name == "" {
		return q.nameless
	}
	if named, ok := q.byName[name]; ok {
		return named
	}
	return q.raw
}

// index sorts the handlers by what they take, once.
func (q *queue) index(handlers []*handler) {
	q.handlers = handlers
	for _, h := range handlers {
		for _, b := range h.Bindings {
			q.exchanges[b.Exchange] = true
		}
		if h.Raw {
			q.raw = append(q.raw, h)
			for name := range q.byName {
				q.byName[name] = append(q.byName[name], h)
			}
		}
		for _, name := range h.Names {
			if q.byName[name] == nil {
				q.byName[name] = slices.Clone(q.raw)
			}
			q.byName[name] = append(q.byName[name], h)
		}
	}
	// A task or command with no name can only be meant for a queue's one type of message.
	if q.Carries == contract.Event || !slices.ContainsFunc(handlers, func(h *handler) bool { return h.Message != handlers[0].Message }) {
		q.nameless = handlers
	}
}

// filter is what a handler's subscription has to match.
type filter struct {
	anyKey, anyExchange bool
	key, exchange       string
}

func (q *queue) filter(j *job) filter {
	if q.Carries != contract.Event {
		return filter{anyKey: true}
	}
	m := &j.delivery.Message
	f := filter{key: m.Key(), exchange: m.Origin()}
	// It may have come by a binding that no marker made.
	f.anyExchange = !q.exchanges[f.exchange]
	// One that was sent straight to the queue is meant for it, whatever its key.
	if f.exchange == "" && m.RoutingKey == q.Name {
		f.anyKey = f.key == q.Name || !slices.ContainsFunc(j.candidates, f.handler)
	}
	return f
}

func (f filter) handler(h *handler) bool {
	for i, p := range h.patterns {
		if (f.anyExchange || f.exchange == h.Bindings[i].Exchange) && p.Match(f.key) {
			return true
		}
	}
	return f.anyKey
}

// isDoneWith reports whether h succeeded in an earlier attempt, or has run in this one.
func (j *job) isDoneWith(h *handler) bool {
	return slices.Contains(j.earlier, h.Name) || slices.Contains(j.handled, h) ||
		slices.ContainsFunc(j.failures, func(f failure) bool { return f.handler == h })
}

func (q *queue) whyUnhandled(j *job) error {
	m := &j.delivery.Message
	if len(j.earlier) > 0 {
		return fmt.Errorf("the handler that failed on %q earlier is not in this version of the service", m.Name)
	}
	if m.Name != "" && len(j.candidates) == 0 {
		if nearest, likely := mistake.Nearest(m.Name, slices.Sorted(maps.Keys(q.byName))); likely {
			return fmt.Errorf("no handler on queue %q takes a message named %q; it has one for %q", q.Name, m.Name, nearest)
		}
	}
	switch {
	case q.Carries == contract.Event:
		return fmt.Errorf("no handler on queue %q takes a message named %q with key %q; add one, or remove the binding "+
			"that brought it, with: nijn unbind %[1]q PATTERN (nijn plan --previous lists them)", q.Base, m.Name, m.Key())
	case m.Name == "":
		return fmt.Errorf("queue %q serves several %ss; set the message's type to the name of one", q.Name, q.Carries)
	}
	return fmt.Errorf("no handler on queue %q takes a %s named %q", q.Name, q.Carries, m.Name)
}
