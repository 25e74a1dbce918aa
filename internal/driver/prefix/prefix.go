// Package prefix maps between the logical names that services use and the full
// names on a broker. Every driver goes through it, so they cannot disagree.
package prefix

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nijn/nijn/bus"
)

const (
	directName = "nijn.direct"
	// longest leaves room for the names that a driver makes up.
	longest = 200
)

// Names is the mapping for one prefix. The zero value changes nothing, and allocates nothing.
type Names struct{ lead, direct string }

// For returns the mapping of a bus with the settings s, and what is wrong with its names, if anything.
func For(s bus.Settings) (Names, error) {
	if s.Prefix == "" {
		return Names{}, nil
	}
	n := Names{lead: s.Prefix + ".", direct: s.Prefix + "." + directName}
	if len(s.Prefix) > longest {
		return n, fmt.Errorf("%w: the prefix has %d bytes; shorten it to %d", bus.ErrLimit, len(s.Prefix), longest)
	}
	_, err := n.Topology(bus.Topology{Exchanges: []bus.Exchange{s.Exchange}})
	return n, err
}

// Direct returns the exchange that stands in for the default one. With no prefix it is "".
func (n Names) Direct() string { return n.direct }

// Full returns the broker's name for an exchange or queue.
func (n Names) Full(name string) string { return n.lead + name }

// Logical undoes Full. A name outside the prefix comes back as it is, with false.
func (n Names) Logical(full string) (name string, own bool) { return strings.CutPrefix(full, n.lead) }

// ReplyAddress returns the logical queue that a ReplyTo means. That property
// travels unchanged, so it may hold either kind of name.
func (n Names) ReplyAddress(replyTo string) string {
	name, _ := n.Logical(replyTo)
	return name
}

// Qualify gives m's address its full name. An empty exchange stays empty.
func (n Names) Qualify(m *bus.Message) {
	if m.Exchange == "" {
		m.RoutingKey = n.Full(m.RoutingKey)
	} else {
		m.Exchange = n.Full(m.Exchange)
	}
}

// Localize gives m's address its logical name, and reports whether it was under the prefix.
func (n Names) Localize(m *bus.Message) (own bool) {
	if m.Exchange == "" || m.Exchange == n.direct {
		m.Exchange = ""
		m.RoutingKey, own = n.Logical(m.RoutingKey)
	} else {
		m.Exchange, own = n.Logical(m.Exchange)
	}
	return own
}

// Check is [bus.Message.Check] for m as it will be on the wire.
func (n Names) Check(m *bus.Message, maxBody int) error {
	if n.lead == "" {
		return m.Check(maxBody)
	}
	if m.Exchange == directName {
		return n.reserved()
	}
	full := *m
	n.Qualify(&full)
	return full.Check(maxBody)
}

// Topology returns t with full names, checked. It leaves t as it is.
func (n Names) Topology(t bus.Topology) (bus.Topology, error) {
	t.Exchanges, t.Queues = slices.Clone(t.Exchanges), slices.Clone(t.Queues)
	for i := range t.Exchanges {
		e := &t.Exchanges[i]
		if n.qualify(&e.Name); n.direct != "" && e.Name == n.direct {
			return t, n.reserved()
		}
	}
	for i := range t.Queues {
		q := &t.Queues[i]
		n.qualify(append(q.Linked(), &q.Name)...)
		q.Bindings = slices.Clone(q.Bindings)
		for j := range q.Bindings {
			n.qualify(&q.Bindings[j].Exchange)
		}
		if q.Temporary || q.Private {
			q.Temporary, q.Kind = true, bus.Classic
		}
		if q.AutoDelete {
			q.Kind = bus.Classic
		}
	}
	return t, t.Check()
}

func (n Names) qualify(names ...*string) {
	for _, name := range names {
		if *name != "" {
			*name = n.Full(*name)
		}
	}
}

func (n Names) reserved() error {
	return fmt.Errorf("%w: exchange %q stands in for the default exchange; use another name", bus.ErrRefused, n.direct)
}
