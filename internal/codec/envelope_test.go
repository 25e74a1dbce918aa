package codec_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/publisher"
)

// expect reads m as a T, whose fields or error have to hold want.
func expect[T any](t *testing.T, own bus.Codec, m bus.Message, want string) {
	t.Helper()
	v, err := readWith[T](bus.Settings{Codec: own}, m)
	got := fmt.Sprintf("%+v", v)
	if err != nil {
		got = "error: " + err.Error()
	}
	if !strings.Contains(got, want) {
		t.Errorf("%q as a %T gives %s, want %s", m.Body, v, got, want)
	}
}

func eventWith(members string) bus.Message {
	return body(cloudEvent, "", `{"specversion":"1.0","id":"e1","source":"/s","type":"sold","tenant":"t",`+members+`}`)
}

func TestWhichTypesAreTheEnvelope(t *testing.T) {
	type (
		cents struct{ Cents int }
		event struct {
			publisher.DomainEvent
			ID, Subject, Tenant string
			Data                cents
		}
		binary struct {
			publisher.DomainEvent
			Bytes []byte `json:"data_base64"`
		}
		marked struct {
			publisher.DomainEvent
			SpecVersion, Extension string
			Data                   struct{ Data cents }
		}
		upload struct {
			publisher.DomainEvent
			File, Data string
		}
		transit struct {
			publisher.DomainEvent
			Message cents
		}
		chat struct {
			publisher.DomainEvent
			MessageType, Message string
		}
	)
	expect[event](t, nil, eventWith(`"data":{"id":"o7","cents":500}`), "ID:e1 Subject: Tenant:t Data:{Cents:500}")
	expect[event](t, nil, eventWith(`"data":{"id":"o7","data":{"cents":500}}`), "ID:o7 Subject: Tenant: Data:{Cents:500}")
	expect[event](t, nil, eventWith(`"data_base64":"e30="`), `no field for "data_base64"`)
	expect[binary](t, nil, eventWith(`"data_base64":"AQI="`), "Bytes:[1 2]")
	expect[marked](t, nil, eventWith(`"data":{"data":{"cents":500}}`), "SpecVersion:1.0 Extension: Data:{Data:{Cents:500}}")
	expect[upload](t, nil, eventWith(`"data":{"file":"a"}`), "File:a Data:}")
	expect[transit](t, nil, body(massTransit, "", `{"messageType":["a"],"message":{"cents":500}}`), "Message:{Cents:500}")
	expect[chat](t, nil, body(massTransit, "", `{"messageType":["a"],"message":{"messageType":"sms","message":"hi"}}`), "MessageType:sms Message:hi")
}

// unwrapping takes itself out of a CloudEvent.
type unwrapping note

func (u *unwrapping) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(text, &struct{ Data *note }{(*note)(u)})
}

func TestATypeThatUnwrapsItselfGetsTheEnvelope(t *testing.T) {
	expect[unwrapping](t, nil, eventWith(`"data":{"text":"a"}`), "Text:a")
	expect[defaulted](t, nil, eventWith(`"data":{"cents":0}`), "Cents:0 Currency:EUR ID:made")
}

// verbatim shows the bytes that a codec gets.
type verbatim struct{}

func (verbatim) Marshal(v any) ([]byte, error) { return json.Marshal(v) }

func (verbatim) Unmarshal(data []byte, v any) error {
	v.(*note).Text = "<" + string(data) + ">"
	return nil
}

type labelled struct {
	verbatim
	contentType string
}

func (l labelled) ContentType() string { return l.contentType }

func TestTheBytesThatACodecGets(t *testing.T) {
	asItCame := func(own bus.Codec, m bus.Message) {
		t.Helper()
		expect[note](t, own, m, "<"+string(m.Body)+">")
		expect[note](t, own, fromNijn(m), "<"+string(m.Body)+">")
	}
	for _, tc := range readable {
		if string(tc.m.Body) != `{"other":1}` {
			asItCame(verbatim{}, tc.m)
		}
	}
	asItCame(labelled{contentType: cloudEvent}, eventWith(`"data":{"text":"a"}`))
	expect[note](t, labelled{contentType: cloudEvent}, body(massTransit, "", `{"message":{"text":"a"}}`), "Text:a")
	for contentType, text := range map[string]string{
		"application/json; charset=iso-8859-1": latin1,
		"application/json; charset=utf-16":     "\xff\xfe" + utf16LE(latin1, ""),
		"text/xml; charset=iso-8859-1":         "caf\xe9",
		"application/x-pack; charset=binary":   "\xc4",
	} {
		asItCame(labelled{contentType: contentType}, body(contentType, "", text))
	}
	own := labelled{contentType: "text/xml; charset=iso-8859-1"}
	expect[note](t, own, body("text/xml", "latin1", "caf\xe9"), "<caf\xe9>")
	expect[note](t, own, body("text/xml; charset=utf-8", "", "café"), "<caf\xe9>")
	expect[note](t, own, body("text/xml", "", "€"), "cannot be written in iso-8859-1")
}
