package contracts

import (
	"fmt"
	"slices"

	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/description"
)

type finding struct{ Kind, Service, Cause, Fix string }

type findings []finding

func (f *findings) add(kind string, s *description.Service, fix, format string, args ...any) {
	*f = append(*f, finding{Kind: kind, Service: s.Name, Cause: fmt.Sprintf(format, args...), Fix: fix})
}

func (f *findings) distinct() findings {
	seen := map[finding]bool{}
	return slices.DeleteFunc(*f, func(one finding) bool {
		again := seen[one]
		seen[one] = true
		return again
	})
}

type checker struct {
	findings
	fed map[*description.Handler]bool
}

// check holds each sender against each handler.
func check(services []*description.Service) findings {
	c := checker{findings: findings{}, fed: map[*description.Handler]bool{}}
	for _, from := range services {
		for _, m := range from.Sends {
			served := false
			for _, to := range services {
				served = c.deliver(from, m, to) || served
			}
			// A message with no address gets one from an option, at the call.
			if !served && m.Kind != contract.Event && m.Exchange+m.Queue != "" {
				c.add("unserved", from, "add the description of the service that handles it, or correct the name, the queue or the prefix",
					"nobody serves the %s %q, sent to %s", m.Kind, wireName(m.Message), address(m))
			}
		}
	}
	for _, s := range services {
		for _, q := range s.Consumes {
			for i := range q.Handlers {
				if h := &q.Handlers[i]; h.Kind == contract.Event && !c.fed[h] {
					c.add("unpublished", s, "add the publisher's description or its listener.Sends marker, or correct the name, the topic or the prefix",
						"nobody publishes %q to %s, which %s subscribes to", wireName(h.Message), patterns(h), h.Name)
				}
			}
		}
	}
	return c.distinct()
}

func patterns(h *description.Handler) string {
	var list []string
	for _, b := range h.Bindings {
		list = append(list, b.Pattern)
	}
	return fmt.Sprintf("%q", list)
}

// deliver follows m into the queues of one service, and reports whether a handler takes it.
func (c *checker) deliver(from *description.Service, m description.Send, to *description.Service) (served bool) {
	for _, q := range to.Consumes {
		if !reaches(from, m, to, q.Name) {
			continue
		}
		taken := false
		for i := range q.Handlers {
			if h := &q.Handlers[i]; takes(to, *h, m) {
				taken, c.fed[h] = true, true
				c.agree(from, m, to, h)
			}
		}
		if !taken && m.Kind == contract.Event && !m.Keyed {
			c.add("unhandled", to, "add a handler, accept the name, or narrow the pattern",
				"the event %q from %s reaches queue %q, where no handler takes it", wireName(m.Message), from.Name, q.Name)
		}
		served = served || taken
	}
	return served
}

func (c *checker) agree(from *description.Service, m description.Send, to *description.Service, h *description.Handler) {
	name := fmt.Sprintf("%q", wireName(m.Message))
	if !h.Raw && !reads(h.Message, m.Message) {
		c.add("codec", to, "give both sides one codec; change the handler first, since every handler also reads JSON",
			"%s: %s writes %s, and %s reads %s", name, from.Name, contentType(m.Message), to.Name, contentType(h.Message))
		return
	}
	c.types(name, from, m.Schema, to, h.Schema)
	if m.Kind != contract.Command {
		return
	}
	c.types("the result of "+name, to, h.Result, from, m.Result)
	for _, e := range to.Errors {
		if known, ok := errorNamed(from, e.Name); ok {
			c.types(fmt.Sprintf("the error %q", e.Name), to, e.Schema, from, known.Schema)
		} else {
			c.add("unknown-error", from, "import the package that registers it",
				"it calls %s, and does not know that service's error %q", to.Name, e.Name)
		}
	}
}

func (c *checker) types(what string, writer *description.Service, written *description.Schema, reader *description.Service, read *description.Schema) {
	for _, d := range compare(written, read) {
		if d.read != "" {
			c.add("type", reader, "give it one type on both sides",
				"%s%s: %s writes %s, and %s reads %s", what, d.place(), writer.Name, d.written, reader.Name, d.read)
		}
	}
}

func errorNamed(s *description.Service, name string) (description.Error, bool) {
	for _, e := range s.Errors {
		if e.Name == name {
			return e, true
		}
	}
	return description.Error{}, false
}
