package contract

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nijn/nijn/bus"
)

// Routed returns a copy of t as a sender's routes amend it. Later ones beat earlier ones, field by field.
func (t *Type) Routed(routes []bus.Route) *Type {
	routed := *t
	known := append([]string{BareName(t.Go), ShortName(t.Go)}, t.Names...)
	for _, r := range routes {
		if !slices.ContainsFunc(known, func(name string) bool { return strings.EqualFold(name, r.Message) }) {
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
