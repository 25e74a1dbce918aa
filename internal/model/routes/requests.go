package routes

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/tags"
)

// queueRequest is what one marker wants of one queue.
type queueRequest struct {
	where    string
	queue    string        // "" after a mistake
	carries  contract.Kind // "" for a Queue marker, which only gives settings
	stored   bool          // it is for a command that never expires
	settings tags.Settings
	timing   tags.Timing
	handler  *member // nil for a Queue marker, and after a mistake
}

// queueMarker is a listener's Queue marker. With none, report is nil.
type queueMarker struct {
	marker
	tags.QueueMarker
	report *tags.Report
}

// queueRequests checks a listener's markers, and returns what they ask for.
func (r *reader) queueRequests() []queueRequest {
	if len(r.markers) == 0 {
		if !r.strayTags {
			r.add(r.Name, "the listener has no marker, so it would get no message", "",
				"add a field _ listener.Command[C] or _ listener.Task[T], or the fields _ listener.Queue and _ listener.Topic[E]")
		}
		return nil
	}
	q, single := r.queueMarker()
	var requests []queueRequest
	for _, m := range r.markers {
		switch m.role {
		case topicRole:
			requests = append(requests, r.topicRequest(m, q))
		case taskRole, commandRole:
			requests = append(requests, r.workRequest(m, q))
		case queueRole, sendsRole:
		}
	}
	before := len(*r.found)
	if !r.strayTags && single {
		r.checkQueueUse(q, requests)
	}
	// Without any handler's marker, the unused Queue has said it all.
	if !r.strayTags && (len(requests) > 0 || len(*r.found) == before) {
		r.findUnmarked()
	}
	if slices.ContainsFunc(requests, q.serves) {
		requests = append(requests, queueRequest{where: q.where, queue: string(q.Queue), settings: q.Settings})
	}
	return requests
}

func (q queueMarker) serves(c queueRequest) bool { return c.queue == string(q.Queue) }

// queueMarker returns the first Queue marker, and whether there is no second.
func (r *reader) queueMarker() (first queueMarker, single bool) {
	single = true
	for _, m := range r.markers {
		if m.role != queueRole {
			continue
		}
		tag, report := tags.Parse[tags.QueueMarker](m.where, m.tag)
		r.found.Add(report.Mistakes...)
		if first.report == nil {
			first = queueMarker{m, tag, report}
			continue
		}
		single = false
		r.add(m.where, "the listener has a second Queue marker", tags.Quote(m.tag),
			"keep one; events on another queue need another listener type")
	}
	return first, single
}

// checkQueueUse checks that the Queue marker and the other markers fit together.
func (r *reader) checkQueueUse(q queueMarker, requests []queueRequest) {
	const needsName = `add a tag such as queue:"billing"`
	events := slices.ContainsFunc(requests, func(c queueRequest) bool { return c.carries == contract.Event })
	// A request that has gone wrong may have been meant for this queue.
	unclear := slices.ContainsFunc(requests, func(c queueRequest) bool { return c.queue == "" })
	switch {
	case q.report == nil:
		if events {
			r.add(r.Name, "the listener has a Topic marker but no Queue marker", "", "add the field _ listener.Queue `queue:\"name\"`")
		}
	case q.Queue == "" && (q.report.Lost("queue") || q.report.Lost("scope") && !events):
	case q.Queue == "" && events:
		r.add(q.where, "the marker names no queue for the listener's events", tags.Quote(q.tag), needsName)
	case q.Queue == "" && !reflect.ValueOf(q.Settings).IsZero():
		r.add(q.where, "a Queue marker that names no queue may carry only scope", tags.Quote(q.tag),
			needsName+", or move the settings to the Task or Command marker")
	case q.Queue == "" && q.Scope != "" && len(requests) > 0:
	case !unclear && !slices.ContainsFunc(requests, q.serves):
		r.add(q.where, "nothing uses the Queue marker", tags.Quote(q.tag),
			"add a listener.Topic[E] marker, name a queue that the listener's tasks or commands use, or remove it")
	}
}

var kinds = map[contract.Kind]struct{ noun, embed string }{
	contract.Event:   {"an event", "publisher.DomainEvent, or bus.Message for raw messages"},
	contract.Task:    {"a task", "publisher.DomainTask"},
	contract.Command: {"a command", "publisher.DomainCommand[R]"},
}

// inspect returns the marker's message type, or nil if it is not of the kind
// wanted. It is sound if it has no mistakes of its own.
func (r *reader) inspect(m marker) (t *contract.Reading, sound bool) {
	t, found := r.bodies.Inspect(m.message)
	name, want := contract.ShortName(m.message), m.role.kind()
	switch {
	case !contract.Embeds(m.message):
		found = nil
		r.add(m.where, name+" is not a message", "", "use a struct that embeds "+kinds[want].embed)
	case t != nil && t.Kind != want:
		r.add(m.where, fmt.Sprintf("%s is %s, not %s", name, kinds[t.Kind].noun, kinds[want].noun), "",
			fmt.Sprintf("write listener.%s[%s]", roleFor(t.Kind), name))
		t = nil
	}
	r.found.Add(found...)
	if t == nil {
		r.excuse(m)
	}
	return t, len(found) == 0
}

// workRequest reads a Task or Command marker.
func (r *reader) workRequest(m marker, q queueMarker) queueRequest {
	t, sound := r.inspect(m)
	if t == nil {
		return queueRequest{}
	}
	tag, report := tags.Parse[tags.CommandMarker](m.where, m.tag)
	r.found.Add(report.Mistakes...)

	if tag.Queue == "" && !report.Lost("queue") {
		if tag.Queue = tags.QueueName(t.Queue); tag.Queue == "" && sound {
			r.add(m.where, "neither the marker nor the "+string(t.Kind)+" names a queue", "", `add a tag such as queue:"tax" to either`)
		}
	}
	if tag.Names == nil && !report.Lost("name") {
		tag.Names = t.Names
	}
	if tag.Scope != "" && q.Scope != "" && tag.Scope != q.Scope {
		r.add(m.where, fmt.Sprintf("scope is %q, but the Queue marker sets %q for the whole listener", tag.Scope, q.Scope),
			tags.Quote(m.tag), "keep one of the two scope tags")
	}

	h := r.handler(m, tag.Method, t.ResultShape, report)
	if h != nil {
		h.Names, h.PerMessage = tag.Names, tag.Scope == tags.PerMessage || q.Scope == tags.PerMessage
		h.Inbox = tag.Inbox.On()
		h.override(m.where, tag.Chain)
		r.found.Add(h.limit(m.where, tag.Timeout)...)
	}
	tag.Timeout = 0 // it is not the queue's
	if report.Lost("cron") {
		tag.Timing = tags.Timing{}
	}
	return queueRequest{
		where: m.where, queue: string(tag.Queue), carries: t.Kind, stored: t.Stored, settings: tag.Settings, timing: tag.Timing, handler: h,
	}
}
