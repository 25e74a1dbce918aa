package payload

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

var massTransitFormat = Format{
	Marker: "messageType", Holders: []string{"message"},
	Members: []string{
		"messageId", "requestId", "correlationId", "conversationId", "initiatorId", "sourceAddress", "destinationAddress",
		"responseAddress", "faultAddress", "expirationTime", "sentTime", "headers", "host",
	},
}

// openMassTransit reads MassTransit's JSON envelope.
func openMassTransit(text []byte, _ int) (Payload, error) {
	var e struct {
		MessageID, CorrelationID, SentTime string

		MessageType []string
		Message     json.RawMessage
	}
	if err := json.Unmarshal(text, &e); err != nil {
		return Payload{}, fmt.Errorf("it is no MassTransit envelope: %w", err)
	}
	if e.Message == nil {
		return Payload{}, errors.New(`it is no MassTransit envelope, as it lacks the member "message"`)
	}
	return Payload{Data: e.Message, Type: "application/json", Absent: isMissing(e.Message), Envelope: &Envelope{
		Format: &massTransitFormat, JSON: text, Holder: "message",
		label: Label{Names: e.MessageType, ID: e.MessageID, CorrelationID: e.CorrelationID, Time: parseTime(e.SentTime)},
	}}, nil
}

// dotNetName turns MassTransit's "urn:message:Shop:Sale" into "Shop.Sale", and keeps any other name.
func dotNetName(name string) string {
	if rest, ok := strings.CutPrefix(name, "urn:message:"); ok {
		return strings.ReplaceAll(rest, ":", ".")
	}
	return name
}
