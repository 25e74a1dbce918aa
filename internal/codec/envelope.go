package codec

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/nijn/nijn/internal/codec/payload"
)

// declaresEnvelope reports whether t's fields are those of p's envelope, and not of the data inside.
func (t *Type) declaresEnvelope(p *payload.Payload) bool {
	e := p.Envelope
	if t.generated != nil || !slices.ContainsFunc(e.Holders, t.hasMember) {
		return false
	}
	marked := t.hasMember(e.Marker)
	if marked && e.MarkerIsUnique {
		return true
	}
	for name := range membersOf(p.Data) {
		if containsFold(e.Holders, name) && t.hasMember(name) {
			return false
		}
	}
	known := slices.AppendSeq(slices.Concat(e.Holders, e.Members), membersOf(e.JSON))
	return marked || !slices.ContainsFunc(t.members, func(name string) bool { return !containsFold(known, name) })
}

// unwrapsItself reports whether t has a method that finds nothing in p's data, but does when the envelope's holder is around it.
func (t *Type) unwrapsItself(c *Codec, p *payload.Payload) bool {
	if !t.readsItself() || !c.media.IsJSON() || t.hasMember(p.Envelope.Holder) {
		return false
	}
	wrapped := fmt.Appendf(nil, "{%q:%s}", p.Envelope.Holder, p.Data)
	empty := []byte("{}")
	return isBlank(c, c.tryDecode(t.Go, p.Data), empty) && !isBlank(c, c.tryDecode(t.Go, wrapped), empty)
}

func (t *Type) readsItself() bool {
	return reflect.PointerTo(t.Go).Implements(reflect.TypeFor[json.Unmarshaler]())
}

// keepEnvelope makes the envelope itself p's data, if that is what t reads.
func (s *Set) keepEnvelope(p *payload.Payload, t *Type) error {
	e := p.Envelope
	if e == nil || s.own.isOtherThanJSON() && p.Type == s.own.media {
		return nil
	}
	switch declared := t.declaresEnvelope(p); {
	case declared && !p.Absent && !t.hasMember(e.Holder):
		return fmt.Errorf("the type declares the envelope, and has no field for %q, which holds the data; add one, or declare only the data", e.Holder)
	case declared || !p.Absent && t.unwrapsItself(s.own, p):
		*p = payload.Payload{Data: e.JSON, Type: ContentTypeJSON, Envelope: e, Expanded: p.Expanded}
	}
	return nil
}
