package contracts

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/nijn/nijn/internal/envelope"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/description"
)

type object = map[string]any

var notInID = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

type apiDocument struct {
	service              *description.Service
	channels, operations object
}

// asyncAPI gives each handler and each sent message an operation and a channel.
func asyncAPI(s *description.Service, version string) object {
	d := apiDocument{s, object{}, object{}}
	for _, q := range s.Consumes {
		for _, h := range q.Handlers {
			channel := d.queue(q.Name)
			if len(h.Bindings) > 0 {
				var bindings []string
				for _, b := range h.Bindings {
					bindings = append(bindings, fmt.Sprintf("%q on exchange %q", b.Pattern, onBroker(s, b.Exchange)))
				}
				channel["description"] = "Bound to " + strings.Join(bindings, ", ") + "."
			}
			d.operation("receive", h.Name, channel, h.Message)
		}
	}
	for _, m := range s.Sends {
		channel := d.queue(m.Queue)
		if m.Exchange != "" {
			channel = d.topic(m)
		}
		d.operation("send", wireName(m.Message), channel, m.Message)
	}
	return object{
		"asyncapi": "3.0.0", "info": object{"title": s.Name, "version": version},
		"defaultContentType": "application/json", "channels": d.channels, "operations": d.operations,
	}
}

func (d apiDocument) queue(name string) object {
	if name == "" {
		return object{"address": nil}
	}
	q, _ := d.service.Topology.Queue(name)
	full := onBroker(d.service, name)
	channel := object{"address": full, "bindings": object{"amqp": object{
		"is": "queue", "queue": object{"name": full, "durable": !q.Temporary && !q.AutoDelete, "autoDelete": q.AutoDelete},
	}}}
	if strings.Contains(name, description.Instance) {
		channel["parameters"] = object{"instance": object{"description": "Differs in each process."}}
	}
	return channel
}

func (d apiDocument) topic(m description.Send) object {
	channel := object{"address": m.Topic, "bindings": object{"amqp": object{
		"is": "routingKey", "exchange": object{"name": onBroker(d.service, m.Exchange), "type": exchangeKind(d.service, m.Exchange)},
	}}}
	if m.Keyed {
		channel["address"] = nil
	}
	return channel
}

func (d apiDocument) operation(action, name string, channel object, m description.Message) {
	base := action + "." + notInID.ReplaceAllString(name, "_")
	id := base
	for n := 2; d.channels[id] != nil || d.channels[id+".reply"] != nil; n++ {
		id = fmt.Sprintf("%s.%d", base, n)
	}
	at := "#/channels/" + id
	body := message(at+"/messages/message", m.ContentType, m.Schema)
	if len(m.Names) > 0 {
		body["name"], body["bindings"] = m.Names[0], object{"amqp": object{"messageType": m.Names[0]}}
	}
	channel["messages"] = object{"message": body}
	operation := object{"action": action, "channel": object{"$ref": at}}
	if m.Kind == contract.Command {
		d.channels[id+".reply"] = object{
			"address": nil, "description": "The request's reply_to, with its correlation_id.",
			"messages": object{"result": message(at+".reply/messages/result", m.ContentType, m.Result), "error": d.errorReply()},
		}
		operation["reply"] = object{"channel": object{"$ref": at + ".reply"}}
	}
	d.channels[id], d.operations[id] = channel, operation
}

func (d apiDocument) errorReply() object {
	names := []string{}
	for _, e := range d.service.Errors {
		names = append(names, e.Name)
	}
	return object{"name": envelope.ReplyName, "payload": object{"type": "object", "properties": object{
		"type": object{"type": "string", "examples": names}, "message": object{"type": "string"},
		"data": object{}, "causes": object{"type": "array"},
	}}}
}

func message(at, contentType string, payload *description.Schema) object {
	m := object{}
	if contentType != "" {
		m["contentType"] = contentType
	}
	if payload != nil {
		m["payload"] = rebased(payload, at+"/payload")
	}
	return m
}

// rebased copies s with references that start at the document's root, as AsyncAPI resolves them.
func rebased(s *description.Schema, at string) *description.Schema {
	if s == nil {
		return nil
	}
	each := func(parts map[string]*description.Schema) map[string]*description.Schema {
		out := map[string]*description.Schema{}
		for name, part := range parts {
			out[name] = rebased(part, at)
		}
		return out
	}
	c := *s
	if c.Ref != "" {
		c.Ref = at + strings.TrimPrefix(c.Ref, "#")
	}
	c.Items, c.Values, c.Properties, c.Definitions = rebased(s.Items, at), rebased(s.Values, at), each(s.Properties), each(s.Definitions)
	return &c
}
