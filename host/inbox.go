package host

import (
	"fmt"
	"slices"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/routes"
)

// checkInbox reports the handlers whose inbox tag cannot work.
func (h *MicroserviceHost) checkInbox(plugins []Plugin) (mistakes mistake.List) {
	takesHistory := slices.ContainsFunc(plugins, func(p Plugin) bool { return p.InboxTakesHistory })
	for _, q := range h.service.Queues {
		for _, handler := range q.Handlers {
			switch history := h.goesBack(q); {
			case !handler.Inbox:
			case h.shared.Inbox == nil:
				mistakes.Add(mistake.Mistake{
					Where: handler.Name, Cause: "it is tagged inbox, but the service has no outbox module",
					Fix: "add RegisterDependencies(outbox.Module()), and a database",
				})
			case handler.TakesSlice:
				mistakes.Add(mistake.Mistake{
					Where: handler.Name, Cause: "the inbox records one message in each transaction, and this method takes a batch",
					Fix: "take one message, with concurrency or partition for speed; or remove inbox",
				})
			case history != "" && !takesHistory:
				mistakes.Add(mistake.Mistake{
					Where: handler.Name, Cause: history + " brings old events again, and the inbox would skip them as duplicates, so nothing would be rebuilt",
					Fix: fmt.Sprintf("to apply only the events that it has not had, give outbox.SkipKnownHistory() to the module; "+
						"to rebuild, also delete the rows of nijn_inbox whose handler ends in %q", "/"+q.Name+"/"+handler.Name),
				})
			}
		}
	}
	return mistakes
}

// goesBack names the setting that gives a queue's handlers, at each start, events that they may have had before.
func (h *MicroserviceHost) goesBack(q *routes.Queue) string {
	switch {
	case q.Kind == bus.Stream && !h.config.ListenFrom.IsZero():
		return "ListenFrom"
	// The inbox knows a message by its queue, and one per instance has a new name each time.
	case q.Kind != bus.Stream && h.config.Replay != nil && q.Carries == contract.Event && !q.PerInstance():
		return "Replay"
	}
	return ""
}
