package hostbuilder

import (
	"fmt"
	"strings"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/internal/model/tags"
)

// Route sends types of message somewhere other than their tags say. These
// routes come after the config file's.
func (b *Builder) Route(routes ...bus.Route) *Builder {
	b.routes = append(b.routes, routes...)
	return b
}

func (g *gathered) addRoute(where string, r bus.Route) {
	for _, field := range []*string{&r.Message, &r.Name, &r.Queue, &r.Exchange, &r.Topic} {
		*field = strings.TrimSpace(*field)
	}
	where = fmt.Sprintf("%s, message %.60q", where, r.Message)
	found := checkRoute(where, r)
	if g.mistakes.Add(found...); len(found) == 0 {
		g.routes = append(g.routes, r)
		g.declared.Routes = append(g.declared.Routes, routes.DeclaredRoute{Where: where, Route: r})
	}
}

func checkRoute(where string, r bus.Route) mistake.List {
	var found mistake.List
	refuse := func(wrong bool, cause, fix string) {
		if wrong {
			found.Add(mistake.Mistake{Where: where, Cause: cause, Fix: fix})
		}
	}
	refuse(r.Message == "", "the route names no message", `give the type's name, such as "billing.Charge"`)
	refuse(r.Queue != "" && r.Exchange != "", "the route has both a queue and an exchange", "keep one of the two")
	refuse(r.Queue != "" && r.Topic != "", "the route has both a queue and a topic", "keep one of the two: a topic is for an exchange")
	refuse(strings.Contains(r.Message+r.Name, ","), "the message or its name is a list", "write one name; give each message a route of its own")

	found.Add(asTag[tags.Command](where, "message", "name", r.Message)...)
	found.Add(asTag[tags.Command](where, "name", "name", r.Name)...)
	found.Add(asTag[tags.Command](where, "queue", "queue", r.Queue)...)
	found.Add(asTag[tags.Command](where, "exchange", "queue", r.Exchange)...)
	found.Add(asTag[tags.Event](where, "topic", "topic", r.Topic)...)
	if r.Timeout != 0 {
		found.Add(asTag[tags.Command](where, "timeout", "timeout", r.Timeout.String())...)
	}
	return found
}

// asTag holds a field of a route to the rules of a tag's key.
func asTag[T tags.Place](where, field, key, text string) mistake.List {
	if text == "" {
		return nil
	}
	_, report := tags.Parse[T](where, fmt.Sprintf("%s:%q", key, text))
	for i := range report.Mistakes {
		m := &report.Mistakes[i]
		m.Cause, m.Have = field+strings.TrimPrefix(m.Cause, key), ""
	}
	return report.Mistakes
}
