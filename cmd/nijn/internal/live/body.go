package live

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/cmd/nijn/internal/cli"
	"github.com/nijn/nijn/internal/codec/payload"
)

// bodies reads messages as a service does, but with no Go type.
type bodies struct{ maxBody int }

func bodiesOn(broker *cli.Broker) bodies { return bodies{broker.Config.Bus.MaxBody} }

// label gives what a service goes by: a message's own properties, or else what its envelope or headers say.
// Of several names, it takes one that is wanted.
func (b bodies) label(m *bus.Message, wanted ...string) bus.Message {
	labelled := *m
	if m.Name != "" && m.ID != "" && !m.Time().IsZero() {
		return labelled
	}
	l, _ := payload.LabelOf(m, b.maxBody) // a broken envelope is printed as it is
	l.Complete(&labelled)
	if len(l.Names) > 0 {
		labelled.Name = cmp.Or(m.Name, l.Pick(func(name string) bool { return slices.Contains(wanted, name) }), l.Names[0][:min(len(l.Names[0]), bus.MaxName)])
	}
	return labelled
}

// readable returns a body unpacked, with any envelope still on. It is JSON, or else text for a person.
func (b bodies) readable(m *bus.Message) (asJSON json.RawMessage, text string) {
	p, err := payload.Unpack(m, b.maxBody)
	if err != nil {
		p.Data = m.Body
	}
	if fields := new(emptypb.Empty); p.Type.IsProtobuf() && proto.Unmarshal(p.Data, fields) == nil {
		return nil, protobufText(fields)
	}
	var compact bytes.Buffer
	if text, err := payload.Text(p.Data); err == nil && json.Compact(&compact, text) == nil {
		return compact.Bytes(), ""
	}
	return nil, string(p.Data)
}

// protobufText prints fields by their numbers, since the tool has no .proto file.
func protobufText(fields proto.Message) string {
	text, _ := prototext.MarshalOptions{EmitUnknown: true}.Marshal(fields) // it has no field that could fail
	return "{" + strings.TrimSpace(string(text)) + "}"
}
