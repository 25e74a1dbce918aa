package transport

import (
	"maps"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

func toPublishing(m *bus.Message) amqp.Publishing {
	mode := amqp.Persistent
	if m.Transient {
		mode = amqp.Transient
	}
	return amqp.Publishing{
		Type: m.Name, MessageId: m.ID, CorrelationId: m.CorrelationID, ReplyTo: m.ReplyTo,
		Timestamp: m.Timestamp, Expiration: m.Expiration, DeliveryMode: mode,
		ContentType: m.ContentType, ContentEncoding: m.ContentEncoding,
		AppId: m.AppID, UserId: m.UserID, Priority: m.Priority,
		Headers: toTable(m.Headers), Body: m.Body,
	}
}

// Read returns the message in d, with logical names.
func (b *Client) Read(d *amqp.Delivery) bus.Message {
	m := fromDelivery(d)
	b.Names.Localize(&m)
	return m
}

func fromDelivery(d *amqp.Delivery) bus.Message {
	return bus.Message{
		Exchange: d.Exchange, RoutingKey: d.RoutingKey,
		Name: d.Type, ID: d.MessageId, CorrelationID: d.CorrelationId, ReplyTo: d.ReplyTo,
		Timestamp: d.Timestamp, Expiration: d.Expiration, Transient: d.DeliveryMode != amqp.Persistent,
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding,
		AppID: d.AppId, UserID: d.UserId, Priority: d.Priority,
		Headers: fromTable(d.Headers), Body: d.Body,
	}
}

// toTable copies the headers only if a value has to change.
func toTable(h bus.Headers) amqp.Table {
	table, copied := amqp.Table(h), false
	for name, value := range h {
		if converted, changed := toField(value); changed {
			if !copied {
				table, copied = maps.Clone(table), true
			}
			table[name] = converted
		}
	}
	return table
}

func toField(value any) (field any, changed bool) {
	switch v := value.(type) {
	case int: // the client would cut it to 32 bits
		return int64(v), true
	case bus.Decimal:
		return amqp.Decimal(v), true
	case bus.Headers:
		return toTable(v), true
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i], _ = toField(item)
		}
		return items, true
	}
	return value, false
}

// fromTable converts in place: nobody else holds a table that was just read.
func fromTable(t amqp.Table) bus.Headers {
	for name, value := range t {
		if converted, changed := fromField(value); changed {
			t[name] = converted
		}
	}
	return bus.Headers(t)
}

func fromField(field any) (value any, changed bool) {
	switch v := field.(type) {
	case amqp.Decimal:
		return bus.Decimal(v), true
	case amqp.Table:
		return fromTable(v), true
	case []any:
		for i, item := range v {
			v[i], _ = fromField(item)
		}
	}
	return field, false
}
