package routes

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/contract/shape"
	"github.com/nijn/nijn/internal/model/tags"
)

func isRaw(t shape.Type) bool { return shape.Is[bus.Message](t) }

// needsReply reports whether a handler has to return the result, which is nil unless it is a command's.
func needsReply(result shape.Type) bool { return result != nil && !shape.Is[struct{}](result) }

// takers names the exported methods that take message, by value or by pointer.
func (r *reader) takers(message shape.Type) []string {
	var names []string
	for _, m := range r.shape.Pointer().Methods() {
		if slices.ContainsFunc(m.In, func(t shape.Type) bool { return element(t) == message }) {
			names = append(names, m.Name)
		}
	}
	return names
}

// excuse keeps the methods that a faulty marker may have meant from being
// reported as well.
func (r *reader) excuse(m marker) {
	for _, name := range r.takers(m.message) {
		r.claimed[name] = true
	}
}

// handler finds and checks a marker's method. The result is nil unless it is for a command.
// It returns nil if there is no method to call.
func (r *reader) handler(m marker, named string, result shape.Type, report *tags.Report) *member {
	name := r.pickMethod(m, named, result, report)
	if name == "" {
		r.excuse(m)
		return nil
	}
	r.claimed[name] = true
	h := &Handler{Name: r.Name + "." + name, Kind: m.role.kind(), Listener: r.Listener, Message: m.message.Runtime(), Raw: isRaw(m.message)}
	method, _ := shape.Method(r.shape.Pointer(), name)
	if r.Type != nil {
		h.Method, _ = reflect.PointerTo(r.Type).MethodByName(name)
	}
	wrong := func(what string) mistake.Mistake {
		return mistake.Mistake{
			Where: m.where, Cause: fmt.Sprintf("method %s has the wrong %s", name, what),
			Have: contract.Signature(method), Fix: "declare it as " + name + fullHandler(m, result),
		}
	}
	switch {
	case !h.readParameters(method.In, m.message):
		r.found.Add(wrong("parameters"))
		return nil
	case !h.readResults(method.Out, result):
		r.found.Add(wrong("result type"))
		return nil
	}
	found := &member{Handler: h, where: m.where, stepLost: report.Lost("step"), setBy: map[string]string{}}
	if !h.ReturnsResult && needsReply(result) {
		found.ifLast = mistake.List{wrong("result type")}
	}
	return found
}

func (r *reader) pickMethod(m marker, named string, result shape.Type, report *tags.Report) string {
	takers, message := r.takers(m.message), contract.ShortName(m.message)
	switch {
	case slices.Contains(takers, named):
		return named
	case named != "":
		cause := fmt.Sprintf("method is %q, but there is no such exported method", named)
		if _, ok := shape.Method(r.shape.Pointer(), named); ok {
			r.claimed[named] = true
			cause = fmt.Sprintf("method is %q, which does not take a %s", named, message)
		}
		fix := "add an exported method such as Handle" + fullHandler(m, result) + ", and name that"
		if nearest, _ := mistake.Nearest(named, takers); nearest != "" {
			fix = fmt.Sprintf("write method:%q", nearest)
		}
		r.add(m.where, cause, tags.Quote(m.tag), fix)
	case len(takers) == 0:
		r.add(m.where, "no exported method takes a "+message, "", "add one, such as Handle"+fullHandler(m, result))
	case len(takers) == 1:
		return takers[0]
	case !report.Lost("method"):
		r.add(m.where, fmt.Sprintf("%d methods take a %s: %s", len(takers), message, strings.Join(takers, ", ")), "",
			fmt.Sprintf("give each a marker of its own, with a tag such as method:%q, or unexport those that are no handlers", takers[0]))
	}
	return ""
}

// shape spells the parameters and results of a full handler.
func fullHandler(m marker, result shape.Type) string {
	results := "error"
	if needsReply(result) {
		results = "(" + contract.ShortName(result) + ", error)"
	}
	return fmt.Sprintf("(context.Context, %s) %s", contract.ShortName(m.message), results)
}

func (h *Handler) readParameters(in []shape.Type, message shape.Type) (ok bool) {
	if h.TakesContext = shape.Is[context.Context](in[0]); h.TakesContext {
		in = in[1:]
	}
	if len(in) != 1 {
		return false
	}
	taken := in[0]
	if h.TakesSlice = taken.Kind() == reflect.Slice; h.TakesSlice {
		taken = taken.Elem()
	}
	h.ByPointer = taken == message.Pointer()
	return h.ByPointer || taken == message
}

func (h *Handler) readResults(out []shape.Type, result shape.Type) (ok bool) {
	if h.ReturnsResult = len(out) > 0 && out[0] == result; h.ReturnsResult {
		out = out[1:]
	}
	h.ReturnsError = len(out) == 1 && shape.Is[error](out[0])
	return h.ReturnsError || len(out) == 0
}

// findUnmarked reports the methods that look like handlers and would never run.
func (r *reader) findUnmarked() {
	for _, m := range r.shape.Pointer().Methods() {
		in := m.In
		i := slices.IndexFunc(in, func(t shape.Type) bool { return isRaw(element(t)) || contract.Embeds(element(t)) })
		if i < 0 || r.claimed[m.Name] || r.promoted(m) {
			continue
		}
		message, needs := element(in[i]), topicRole
		if t, _ := contract.Read(message); t != nil {
			needs = roleFor(t.Kind)
		}
		field := fmt.Sprintf("_ listener.%s[%s]", needs, contract.ShortName(message))
		if len(r.takers(message)) > 1 {
			field += fmt.Sprintf(" `method:%q`", m.Name)
		}
		r.add(r.Name+", "+m.Name, fmt.Sprintf("the method takes a %s but has no marker, so it would never run", contract.ShortName(message)),
			"", "add the field "+field+", or unexport the method")
	}
}

// promoted reports whether m comes from an embedded dependency.
func (r *reader) promoted(m shape.Func) bool {
	return slices.ContainsFunc(r.dependencies, func(t shape.Type) bool {
		if t.Kind() != reflect.Interface {
			t = t.Pointer()
		}
		theirs, ok := shape.Method(t, m.Name)
		return ok && slices.Equal(theirs.In, m.In)
	})
}
