package contracts

import (
	"fmt"
	"slices"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/description"
	"github.com/nijn/nijn/internal/topic"
)

// reaches reports whether m, sent by from, can arrive in a queue that to declares.
func reaches(from *description.Service, m description.Send, to *description.Service, queue string) bool {
	if from.Prefix != to.Prefix {
		return false
	}
	if m.Exchange == "" {
		return m.Queue == queue
	}
	q, _ := to.Topology.Queue(queue)
	return bound(to, m, q.Bindings)
}

// bound reports whether one of the bindings of s can match m. A keyed event may have any key.
func bound(s *description.Service, m description.Send, bindings []bus.Binding) bool {
	kind := exchangeKind(s, m.Exchange)
	return slices.ContainsFunc(bindings, func(b bus.Binding) bool {
		switch {
		case b.Exchange != m.Exchange:
			return false
		case m.Keyed, kind == bus.Fanout:
			return true
		case kind == bus.Direct:
			return b.Pattern == m.Topic
		}
		return topic.Compile(b.Pattern).Match(m.Topic)
	})
}

func exchangeKind(s *description.Service, name string) bus.ExchangeKind {
	for _, e := range s.Topology.Exchanges {
		if e.Name == name {
			return e.Kind
		}
	}
	return bus.Topic
}

// takes reports whether h, a handler of s, runs for an m that is in its queue.
func takes(s *description.Service, h description.Handler, m description.Send) bool {
	if h.Kind == contract.Event && m.Exchange != "" && !bound(s, m, h.Bindings) {
		return false
	}
	// Only a command handler replies. Otherwise the wire does not tell kinds apart.
	if m.Kind == contract.Command && h.Kind != contract.Command {
		return false
	}
	return h.Raw || slices.Contains(h.Names, wireName(m.Message))
}

func wireName(m description.Message) string {
	if len(m.Names) == 0 {
		return "any message"
	}
	return m.Names[0]
}

func address(m description.Send) string {
	switch {
	case m.Exchange == "":
		return fmt.Sprintf("queue %q", m.Queue)
	case m.Keyed:
		return fmt.Sprintf("exchange %q", m.Exchange)
	}
	return fmt.Sprintf("topic %q on exchange %q", m.Topic, m.Exchange)
}
