package contracts

import (
	"fmt"
	"slices"

	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/description"
)

const keepName = `keep it until nobody needs it; to rename it, write name:"New,Old"`

// breaking adds what would fail for the services that were built against old.
func (f *findings) breaking(old, now *description.Service) {
	for _, setting := range [][3]string{
		{"prefix", old.Prefix, now.Prefix}, {"exchange", old.Exchange.Name, now.Exchange.Name}, {"profile", old.Profile, now.Profile},
	} {
		if setting[1] != setting[2] {
			f.add("breaking", now, "describe both with the same settings, or move all services together",
				"the %s was %q, and is %q", setting[0], setting[1], setting[2])
		}
	}
	for _, q := range old.Consumes {
		for _, h := range q.Handlers {
			f.stillHandled(now, q.Name, h)
		}
	}
	for _, m := range old.Sends {
		f.stillSent(now, m)
	}
	for _, e := range old.Errors {
		if kept, ok := errorNamed(now, e.Name); ok {
			f.changed(now, fmt.Sprintf("the error %q", e.Name), e.Schema, kept.Schema, true)
		} else {
			f.add("breaking", now, "keep it registered while callers look for it", "the error %q is gone", e.Name)
		}
	}
}

func (f *findings) stillHandled(now *description.Service, queue string, old description.Handler) {
	name, served := wireName(old.Message), false
	for _, q := range now.Consumes {
		for _, h := range q.Handlers {
			if q.Name == queue && h.Kind == old.Kind && (h.Raw || slices.Contains(h.Names, name)) {
				served = true
				if !h.Raw && !reads(h.Message, old.Message) {
					f.add("breaking", now, "keep its codec while anybody sends that",
						"%q was read as %s, and is read as %s", name, contentType(old.Message), contentType(h.Message))
					continue
				}
				// An event's subscriber is free to read fewer of its fields.
				for _, d := range compare(old.Schema, h.Schema) {
					if d.read != "" || old.Kind != contract.Event {
						f.differs(now, fmt.Sprintf("%q", name), d.place(), d.written, d.read)
					}
				}
				f.changed(now, fmt.Sprintf("the result of %q", name), old.Result, h.Result, true)
			}
		}
	}
	if !served && old.Kind != contract.Event {
		f.add("breaking", now, keepName, "the %s %q is no longer served on queue %q", old.Kind, name, queue)
	}
}

func (f *findings) stillSent(now *description.Service, old description.Send) {
	name, sent := wireName(old.Message), false
	for _, m := range now.Sends {
		if m.Kind == old.Kind && slices.Contains(m.Names, name) && m.Exchange == old.Exchange && m.Queue == old.Queue &&
			(m.Keyed || old.Keyed || m.Topic == old.Topic) {
			sent = true
			if !reads(old.Message, m.Message) {
				f.add("breaking", now, "let every handler take the new codec first",
					"%q was sent as %s, and is sent as %s", name, contentType(old.Message), contentType(m.Message))
				continue
			}
			f.changed(now, fmt.Sprintf("%q", name), old.Schema, m.Schema, old.Kind == contract.Event)
		}
	}
	if !sent && old.Kind == contract.Event {
		f.add("breaking", now, keepName, "the event %q is no longer sent to %s", name, address(old))
	}
}

// changed compares what the service writes now with what others still expect to read.
func (f *findings) changed(s *description.Service, what string, old, now *description.Schema, needsAll bool) {
	for _, d := range compare(now, old) {
		if d.read != "" {
			f.differs(s, what, d.place(), d.read, d.written)
		}
	}
	for _, d := range compare(old, now) {
		if d.read == "" && needsAll {
			f.differs(s, what, d.place(), "", "")
		}
	}
}

func (f *findings) differs(s *description.Service, what, place, was, is string) {
	if is == "" {
		f.add("breaking", s, "keep the field until nobody uses it", "%s%s: it is gone", what, place)
		return
	}
	f.add("breaking", s, "keep its type, and add a field for the new one", "%s%s: it was %s, and is %s", what, place, was, is)
}
