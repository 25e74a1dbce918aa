package routes

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/contract"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/tags"
)

var (
	contextType = reflect.TypeFor[context.Context]()
	rawType     = reflect.TypeFor[bus.Message]()
	emptyType   = reflect.TypeFor[struct{}]()
)

// parameters returns what a method takes, after its receiver.
func parameters(m reflect.Method) []reflect.Type { return slices.Collect(m.Type.Ins())[1:] }

// takers names the exported methods that take message, by value or by pointer.
func (r *reader) takers(message reflect.Type) []string {
	var names []string
	for m := range reflect.PointerTo(r.Type).Methods() {
		if slices.ContainsFunc(parameters(m), func(t reflect.Type) bool { return element(t) == message }) {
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
func (r *reader) handler(m marker, named string, result reflect.Type, report *tags.Report) *member {
	name := r.pickMethod(m, named, result, report)
	if name == "" {
		r.excuse(m)
		return nil
	}
	r.claimed[name] = true
	h := &Handler{Name: r.Name + "." + name, Kind: m.role.kind(), Listener: r.Listener, Message: m.message, Raw: m.message == rawType}
	h.Method, _ = reflect.PointerTo(r.Type).MethodByName(name)
	wrong := func(what string) mistake.Mistake {
		return mistake.Mistake{
			Where: m.where, Cause: fmt.Sprintf("method %s has the wrong %s", name, what),
			Have: contract.Signature(h.Method), Fix: "declare it as " + name + shape(m, result),
		}
	}
	switch {
	case !h.readParameters():
		r.found.Add(wrong("parameters"))
		return nil
	case !h.readResults(result):
		r.found.Add(wrong("result type"))
		return nil
	}
	found := &member{Handler: h, where: m.where, stepLost: report.Lost("step"), setBy: map[string]string{}}
	if !h.ReturnsResult && result != nil && result != emptyType {
		found.ifLast = mistake.List{wrong("result type")}
	}
	return found
}

func (r *reader) pickMethod(m marker, named string, result reflect.Type, report *tags.Report) string {
	takers, message := r.takers(m.message), contract.ShortName(m.message)
	switch {
	case slices.Contains(takers, named):
		return named
	case named != "":
		cause := fmt.Sprintf("method is %q, but there is no such exported method", named)
		if _, ok := reflect.PointerTo(r.Type).MethodByName(named); ok {
			r.claimed[named] = true
			cause = fmt.Sprintf("method is %q, which does not take a %s", named, message)
		}
		fix := "add an exported method such as Handle" + shape(m, result) + ", and name that"
		if nearest, _ := mistake.Nearest(named, takers); nearest != "" {
			fix = fmt.Sprintf("write method:%q", nearest)
		}
		r.add(m.where, cause, tags.Quote(m.tag), fix)
	case len(takers) == 0:
		r.add(m.where, "no exported method takes a "+message, "", "add one, such as Handle"+shape(m, result))
	case len(takers) == 1:
		return takers[0]
	case !report.Lost("method"):
		r.add(m.where, fmt.Sprintf("%d methods take a %s: %s", len(takers), message, strings.Join(takers, ", ")), "",
			fmt.Sprintf("give each a marker of its own, with a tag such as method:%q, or unexport those that are no handlers", takers[0]))
	}
	return ""
}

// shape spells the parameters and results of a full handler.
func shape(m marker, result reflect.Type) string {
	results := "error"
	if result != nil && result != emptyType {
		results = "(" + contract.ShortName(result) + ", error)"
	}
	return fmt.Sprintf("(context.Context, %s) %s", contract.ShortName(m.message), results)
}

func (h *Handler) readParameters() (ok bool) {
	in := parameters(h.Method)
	if h.TakesContext = in[0] == contextType; h.TakesContext {
		in = in[1:]
	}
	if h.TakesSlice = len(in) == 1 && in[0].Kind() == reflect.Slice; h.TakesSlice {
		in[0] = in[0].Elem()
	}
	h.ByPointer = len(in) == 1 && in[0] == reflect.PointerTo(h.Message)
	return h.ByPointer || len(in) == 1 && in[0] == h.Message
}

func (h *Handler) readResults(result reflect.Type) (ok bool) {
	out := slices.Collect(h.Method.Type.Outs())
	if h.ReturnsResult = len(out) > 0 && out[0] == result; h.ReturnsResult {
		out = out[1:]
	}
	h.ReturnsError = len(out) == 1 && out[0] == errorType
	return h.ReturnsError || len(out) == 0
}

// findUnmarked reports the methods that look like handlers and would never run.
func (r *reader) findUnmarked() {
	for m := range reflect.PointerTo(r.Type).Methods() {
		in := parameters(m)
		i := slices.IndexFunc(in, func(t reflect.Type) bool { return element(t) == rawType || contract.IsMessage(element(t)) })
		if i < 0 || r.claimed[m.Name] || r.promoted(m) {
			continue
		}
		message, needs := element(in[i]), topicRole
		if t, _ := contract.Inspect(message); t != nil {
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
func (r *reader) promoted(m reflect.Method) bool {
	return slices.ContainsFunc(r.dependencies, func(t reflect.Type) bool {
		skip := 0
		if t.Kind() != reflect.Interface {
			t, skip = reflect.PointerTo(t), 1 // the receiver
		}
		theirs, ok := t.MethodByName(m.Name)
		return ok && slices.Equal(slices.Collect(theirs.Type.Ins())[skip:], parameters(m))
	})
}
