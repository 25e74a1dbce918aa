package contracts

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/nijn/nijn/internal/model/description"
)

type node struct{ ID, Kind, Label string }

type edge struct{ From, To, Label string }

type graph struct {
	Nodes []node
	Edges []edge
	ids   map[[2]string]string
	drawn map[edge]bool
}

func draw(services []*description.Service) *graph {
	g := &graph{Edges: []edge{}, ids: map[[2]string]string{}, drawn: map[edge]bool{}}
	for _, s := range services {
		self := g.node("service", s.Name)
		for _, m := range s.Sends {
			if m.Exchange != "" {
				g.edge(self, g.topic(s, m), wireName(m.Message))
			} else if m.Queue != "" {
				g.edge(self, g.node("queue", onBroker(s, m.Queue)), withTicks(m))
			}
		}
		for _, q := range s.Consumes {
			g.edge(g.node("queue", onBroker(s, q.Name)), self, "")
		}
		g.bind(services, s)
	}
	return g
}

// withTicks names m and, if it is a cron job's, says when it is sent.
func withTicks(m description.Send) string {
	if m.Cron == "" {
		return wireName(m.Message)
	}
	return fmt.Sprintf("%s at %s %s", wireName(m.Message), m.Cron, m.Zone)
}

// bind joins the queues of s to the topics that feed them. A binding that nobody feeds is drawn as its pattern.
func (g *graph) bind(services []*description.Service, s *description.Service) {
	for _, q := range s.Topology.Queues {
		for i, b := range q.Bindings {
			queue, fed := g.node("queue", onBroker(s, q.Name)), false
			for _, from := range services {
				for _, m := range from.Sends {
					if from.Prefix == s.Prefix && bound(s, m, q.Bindings[i:i+1]) && (!m.Keyed || wants(s, q.Name, m)) {
						g.edge(g.topic(from, m), queue, "")
						fed = true
					}
				}
			}
			if !fed {
				g.edge(g.topic(s, description.Send{Exchange: b.Exchange, Topic: b.Pattern}), queue, "")
			}
		}
	}
}

// wants reports whether a queue has a handler for m, or is one that s does not read.
func wants(s *description.Service, queue string, m description.Send) bool {
	i := slices.IndexFunc(s.Consumes, func(q description.Queue) bool { return q.Name == queue })
	return i < 0 || slices.ContainsFunc(s.Consumes[i].Handlers, func(h description.Handler) bool { return takes(s, h, m) })
}

func (g *graph) topic(s *description.Service, m description.Send) string {
	if m.Keyed {
		m.Topic = "any key of " + wireName(m.Message)
	}
	return g.node("topic", onBroker(s, m.Exchange)+": "+m.Topic)
}

func onBroker(s *description.Service, name string) string {
	if s.Prefix == "" {
		return name
	}
	return s.Prefix + "." + name
}

func (g *graph) node(kind, label string) string {
	key := [2]string{kind, label}
	if g.ids[key] == "" {
		g.ids[key] = fmt.Sprintf("n%d", len(g.Nodes)+1)
		g.Nodes = append(g.Nodes, node{g.ids[key], kind, label})
	}
	return g.ids[key]
}

func (g *graph) edge(from, to, label string) {
	if e := (edge{from, to, label}); !g.drawn[e] {
		g.drawn[e], g.Edges = true, append(g.Edges, e)
	}
}

func (g *graph) mermaid(w io.Writer) {
	shapes := map[string][2]string{"service": {"[", "]"}, "topic": {"{{", "}}"}, "queue": {"[(", ")]"}}
	fmt.Fprintln(w, "flowchart LR")
	for _, n := range g.Nodes {
		fmt.Fprintf(w, "  %s%s%s%s\n", n.ID, shapes[n.Kind][0], asText(n.Label), shapes[n.Kind][1])
	}
	for _, e := range g.Edges {
		label := ""
		if e.Label != "" {
			label = "|" + asText(e.Label) + "|"
		}
		fmt.Fprintf(w, "  %s -->%s %s\n", e.From, label, e.To)
	}
}

// asText quotes a label, with an entity for each character that Mermaid, Markdown or HTML could act on.
func asText(label string) string {
	var b strings.Builder
	for i, r := range label {
		spacedColon := r == ':' && strings.HasPrefix(label[i:], ": ") // fa:name would be an icon
		if unicode.IsLetter(r) || unicode.IsDigit(r) || spacedColon || i > 0 && strings.ContainsRune(".- ", r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return `"` + b.String() + `"`
}
