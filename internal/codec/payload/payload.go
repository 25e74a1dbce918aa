// Package payload takes off what a message says is around its data: gzip, a
// charset, and the envelope of a CloudEvent or of MassTransit.
//
// Start with [Open] for the data, and [LabelOf] for what the sender calls it.
// Nothing is guessed from the bytes, and the package knows no Go types.
package payload

import (
	"errors"

	"github.com/nijn/nijn/bus"
)

// Payload is a message's data.
type Payload struct {
	// Data is UTF-8 if the message declares a charset.
	Data []byte
	Type MediaType
	// Absent says that an envelope or a CloudEvent holds no data.
	Absent bool
	// Envelope is what was around Data, or nil.
	Envelope *Envelope
	// Expanded is the size of the body once unpacked, or 0 if that has not made it larger.
	Expanded int

	// charset is the one that was declared, and sent is Data as it was in that.
	charset string
	sent    []byte
}

// Envelope is a JSON object around a payload.
type Envelope struct {
	*Format
	JSON []byte
	// Holder is the member that has the data.
	Holder string

	label Label
}

// Format has the members of one kind of envelope.
type Format struct {
	// Marker is in every envelope. If it is unique, no data has a member of that name.
	Marker         string
	MarkerIsUnique bool
	// Holders can have the data, and Members are the others that the format defines.
	Holders, Members []string
}

// envelopes has a reader for each media type that is one.
var envelopes = map[MediaType]func(text []byte, limit int) (Payload, error){
	"application/cloudevents+json":     openCloudEvent,
	"application/vnd.masstransit+json": openMassTransit,
}

// IsEnvelope reports whether t is that of an envelope that [Open] takes off.
func (t MediaType) IsEnvelope() bool { return envelopes[t] != nil }

// Open returns m's data, which may share m's body. It refuses a body that expands past limit bytes.
func Open(m *bus.Message, limit int) (Payload, error) {
	p, err := Unpack(m, limit)
	open := envelopes[p.Type]
	if err != nil || open == nil {
		return p, err
	}
	text, err := Text(p.Data)
	if err != nil {
		return Payload{}, err
	}
	inner, err := open(text, limit)
	if inner.Type.IsEnvelope() {
		return Payload{}, errors.New("its envelope holds another envelope; send the data in one")
	}
	inner.Expanded = p.Expanded
	return inner, err
}

// Unpack is [Open], but leaves an envelope on.
func Unpack(m *bus.Message, limit int) (p Payload, err error) {
	contentType, event := m.ContentType, binaryCloudEvent(m.Headers)
	if contentType == "" {
		contentType = event.text("datacontenttype")
	}
	p, err = unpack(m.Body, contentType, m.ContentEncoding, limit)
	if len(p.Data) > len(m.Body) {
		p.Expanded = len(p.Data)
	}
	p.Absent = event != nil && len(p.Data) == 0 && !p.Type.IsProtobuf()
	return p, err
}
