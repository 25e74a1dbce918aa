package routes

import (
	"slices"
	"strings"

	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/tags"
)

// appendSends checks the listener's Sends markers, and adds the messages that are new.
func (r *reader) appendSends(sends []*contract.Type) []*contract.Type {
	for _, m := range r.markers {
		if m.role != sendsRole {
			continue
		}
		if strings.TrimSpace(m.tag) != "" {
			r.add(m.where, "a Sends marker takes no tag", tags.Quote(m.tag), "remove it; the message's own embed says where it goes")
		}
		t, found := r.bodies.Inspect(m.message)
		r.found.Add(found...)
		if t != nil && !slices.ContainsFunc(sends, func(other *contract.Type) bool { return other.Go == t.Go }) {
			sends = append(sends, &t.Type)
		}
	}
	return sends
}
