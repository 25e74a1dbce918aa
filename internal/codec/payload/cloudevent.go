package payload

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nijn/nijn/bus"
)

var cloudEventFormat = Format{
	Marker: "specversion", MarkerIsUnique: true, Holders: []string{"data", "data_base64"},
	Members: []string{"id", "source", "type", "datacontenttype", "dataschema", "subject", "time"},
}

// openCloudEvent reads a CloudEvent in structured mode.
func openCloudEvent(text []byte, limit int) (Payload, error) {
	var e struct {
		SpecVersion, ID, Source, Type, Time string

		DataContentType string
		Data            json.RawMessage
		DataBase64      []byte `json:"data_base64"`
	}
	if err := json.Unmarshal(text, &e); err != nil {
		return Payload{}, fmt.Errorf("it is no CloudEvent: %w", err)
	}
	if e.SpecVersion == "" {
		return Payload{}, errors.New(`it is no CloudEvent, as it lacks the member "specversion"`)
	}
	p := Payload{Data: e.Data, Envelope: &Envelope{
		Format: &cloudEventFormat, JSON: text, Holder: "data",
		label: Label{Names: []string{e.Type}, ID: e.ID, Source: e.Source, Time: parseTime(e.Time)},
	}}
	p.Type, _ = ParseContentType(e.DataContentType)
	var err error
	switch {
	case e.DataBase64 != nil:
		envelope := p.Envelope
		p, err = unpack(e.DataBase64, e.DataContentType, "", limit)
		p.Envelope, envelope.Holder = envelope, "data_base64"
	case isMissing(e.Data):
		p.Data, p.Absent = nil, true
	case p.Type != "" && !p.Type.IsJSON() && e.Data[0] == '"':
		// Text that is not declared to be JSON travels as a JSON string.
		var data string
		err = json.Unmarshal(e.Data, &data)
		p.Data = []byte(data)
	}
	if err != nil {
		return Payload{}, fmt.Errorf("the CloudEvent's data: %w", err)
	}
	return p, nil
}

func isMissing(member json.RawMessage) bool { return member == nil || string(member) == "null" }

// parseTime gives the zero time for what is none. The data is no less readable for that.
func parseTime(text string) time.Time {
	at, _ := time.Parse(time.RFC3339, text)
	return at
}

// attributePrefixes come before an attribute's name in a header. The first two are those of the AMQP
// binding, "ce-" is Knative's for RabbitMQ, and "ce_" comes with events that were bridged from Kafka.
var attributePrefixes = []string{"cloudEvents_", "cloudEvents:", "ce-", "ce_"}

// attributes are those of a CloudEvent in binary mode, by their names in lower case.
type attributes bus.Headers

// binaryCloudEvent is nil unless the headers are those of one.
func binaryCloudEvent(headers bus.Headers) attributes {
	var found attributes
	for name, value := range headers {
		for _, prefix := range attributePrefixes {
			if len(name) > len(prefix) && strings.EqualFold(name[:len(prefix)], prefix) {
				if found == nil {
					found = attributes{}
				}
				found[strings.ToLower(name[len(prefix):])] = value
			}
		}
	}
	if found["specversion"] == nil {
		return nil
	}
	return found
}

func (a attributes) text(name string) string {
	text, _ := bus.Headers(a).Text(name)
	return text
}

func (a attributes) label() Label {
	at, ok := a["time"].(time.Time)
	if !ok {
		at = parseTime(a.text("time"))
	}
	return Label{Names: []string{a.text("type")}, ID: a.text("id"), Source: a.text("source"), Time: at}
}
