package dispatch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/codec/payload"
	"github.com/nijn/nijn/internal/model/contract"
)

// identity is what a message is taken for.
type identity struct {
	// message is the delivery's own, or a copy that also has what its label says.
	// The delivery itself stays as it came, to be retried or parked.
	message *bus.Message
	// qualified, if set, is message with an id that is unique among all senders, as a CloudEvent's alone is not.
	qualified  *bus.Message
	candidates []*handler // in order
	takes      filter
	// unclear, if set, says why it is not known which of the typed handlers is meant.
	unclear error
	// mayBeCommand says that one of those takes a command.
	mayBeCommand bool
}

// identify finds the handlers for a message.
func (p *Pipeline) identify(m *bus.Message) identity {
	id := identity{message: m}
	name := m.Name
	named, known := p.byName[name]
	if !known {
		bare := payload.WithoutAssembly(name)
		if named, known = p.byName[bare]; known {
			name = bare
		}
	}
	switch {
	case known:
		id.candidates = named
	case name == "":
		id.candidates = p.handlers
	default:
		id.candidates = p.raw
	}
	id.takes = p.filter(m, id.candidates)

	var label payload.Label
	// A CloudEvent's source counts even beside full properties. In binary mode it takes a header, as do its id and version.
	mayBeCloudEvent := m.ContentType != codec.ContentTypeJSON || len(m.Headers) > 2
	if name == "" || m.ID == "" || m.Timestamp.IsZero() || mayBeCloudEvent && !codec.IsFromNijn(m) {
		var unopened error
		if label, unopened = p.bodies.LabelOf(m); name == "" {
			name = p.pickType(&id, label, unopened)
		}
	}
	id.complete(name, &label)
	return id
}

// pickType narrows the candidates for a nameless message to those of one type, and returns its name, if the label has it.
func (p *Pipeline) pickType(id *identity, label payload.Label, unopened error) string {
	fitting := slices.DeleteFunc(slices.Clone(id.candidates), func(h *handler) bool { return h.Raw || !id.takes.handler(h) })
	name := label.Pick(func(name string) bool {
		return slices.ContainsFunc(fitting, func(h *handler) bool { return h.accepts(name) })
	})
	switch {
	case shareAName(fitting):
		if name == "" && len(fitting) > 0 && len(label.Names) > 0 {
			id.unclear = checkOtherName(id.message, label, fitting[0].Names)
		}
	case name != "":
		id.candidates = p.byName[name]
	default:
		id.unclear = p.whyUnclear(fitting, label, unopened)
	}
	if id.unclear != nil {
		id.candidates = p.raw
		id.mayBeCommand = slices.ContainsFunc(fitting, func(h *handler) bool { return h.Kind == contract.Command })
	}
	return name
}

// checkOtherName is for a nameless message that fits one type, which has those names, and not the sender's.
func checkOtherName(m *bus.Message, label payload.Label, names []string) error {
	if label.Spells(m.Key()) || slices.ContainsFunc(names, label.Spells) {
		return nil
	}
	theirs := fmt.Sprintf("%.200s", label.Names[0])
	return fmt.Errorf("it calls itself %q, and the only type that it may be is %q; if they are the same, tag that type name:%q, "+
		"and if not, add a handler for the other", theirs, names[0], strings.Join(names, ",")+","+theirs)
}

func (h *handler) accepts(name string) bool { return slices.Contains(h.Names, name) }

// shareAName reports whether the handlers take one type of message, though each may have its own struct for it.
func shareAName(handlers []*handler) bool {
	return len(handlers) == 0 || slices.ContainsFunc(handlers[0].Names, func(name string) bool {
		return !slices.ContainsFunc(handlers, func(h *handler) bool { return !h.accepts(name) })
	})
}

func (p *Pipeline) whyUnclear(fitting []*handler, label payload.Label, unopened error) error {
	var names []string
	for _, h := range fitting {
		names = append(names, h.Names...)
	}
	slices.Sort(names)
	several := fmt.Sprintf("queue %q serves several %ss that this message may be, %q", p.route.Name, p.route.Carries, slices.Compact(names))
	switch {
	case unopened != nil:
		return fmt.Errorf("%s, and its name is in an envelope that cannot be opened: %w", several, unopened)
	case len(label.Names) > 0:
		return fmt.Errorf("%s, and it calls itself %.200q; add that to the name tag of one", several, label.Names[0])
	}
	return fmt.Errorf("%s, and it has no name; set the message's type to the name of one", several)
}

// complete fills in the properties that the sender has left out.
func (id *identity) complete(name string, label *payload.Label) {
	m := id.message
	if name == m.Name && label.ID == "" && label.CorrelationID == "" && label.Time.IsZero() {
		return
	}
	whole := *m
	whole.Name = name
	label.Complete(&whole)
	id.message = &whole
	if whole.ID != "" && whole.ID == label.ID && label.Source != "" {
		id.qualified = new(whole)
		id.qualified.ID = uuid.NewSHA1(uuid.NameSpaceURL, []byte(label.Source)).String() + "/" + whole.ID
	}
}

// Known returns the message with the name, id and time by which it is told from others. It outlasts a Reset.
func (j *Job) Known() *bus.Message { return cmp.Or(j.qualified, j.message, &j.Delivery.Message) }
