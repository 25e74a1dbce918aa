package contract

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nijn/nijn/bus"
)

// RouteNames are the names by which a route can mean t.
func (t *Type) RouteNames() []string {
	return append([]string{BareName(t.Go), ShortName(t.Go)}, t.Names...)
}

// GoesBy reports whether a route for the named message means t.
func (t *Type) GoesBy(message string) bool {
	return slices.ContainsFunc(t.RouteNames(), func(name string) bool { return strings.EqualFold(name, message) })
}

// Routed returns a copy of t as a sender's routes amend it. Later ones beat earlier ones, field by field.
func (t *Type) Routed(routes []bus.Route) *Type {
	routed := *t
	for _, r := range routes {
		if !t.GoesBy(r.Message) {
			continue
		}
		routed.Timeout = cmp.Or(r.Timeout, routed.Timeout)
		if r.Name != "" {
			routed.Names = []string{r.Name}
		}
		if r.Queue != "" {
			routed.Exchange, routed.Queue = "", r.Queue
		}
		if r.Exchange != "" {
			routed.Exchange, routed.Queue = r.Exchange, t.Queue
		}
		if r.Topic != "" {
			routed.Topic, routed.Keyed = r.Topic, false
		}
	}
	return &routed
}
