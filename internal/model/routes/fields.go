package routes

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/contract/shape"
	"github.com/nijn/nijn/internal/model/tags"
)

const injectKey = "inject"

// commonKeys are the markers' keys that, on a field with a name, may well be another library's.
var commonKeys = []string{"rate", "breaker", "timeout", "cron", "zone"}

// reader gathers what one listener type declares.
type reader struct {
	*Listener
	found    *mistake.List
	declared *declarations
	bodies   *codec.Set

	markers []marker
	// strayTags says that a field which was perhaps meant as a marker is none,
	// so a missing marker has been reported already.
	strayTags bool
	// dependencies are the embedded types that hold no marker.
	dependencies []shape.Type
	// claimed holds the methods that a marker uses, or was perhaps meant to.
	claimed map[string]bool
}

func (r *reader) add(where, cause, have, fix string) {
	r.found.Add(mistake.Mistake{Where: where, Cause: cause, Have: have, Fix: fix})
}

// readFields reads struct t, which the listener reaches by embedding via.
func (r *reader) readFields(t shape.Type, via []shape.Field) {
	for _, f := range t.Fields() {
		path := append(slices.Clip(via), f)
		if name, message := contract.Unwrap(contract.Deref(f.Type), inside.marks); roles[name] != "" {
			r.readMarker(f, roles[name], message)
			continue
		}
		injected := r.readTag(path)
		if !f.Anonymous {
			continue
		}
		before := len(r.markers)
		inner := contract.Deref(f.Type)
		circular := inner == r.shape || slices.ContainsFunc(via, func(outer shape.Field) bool { return outer.Type == f.Type })
		if !injected && !circular && inner.Kind() == reflect.Struct && !contract.Embeds(inner) {
			r.readFields(inner, path)
		}
		if len(r.markers) == before {
			r.dependencies = append(r.dependencies, inner)
		} else if isPointer(f) && !r.constructed {
			r.refusePointer(f)
		}
	}
}

func (r *reader) readMarker(f shape.Field, as role, message shape.Type) {
	m := marker{role: as, message: message, tag: string(f.Tag)}
	m.where = r.Name + ", listener." + string(m.role)
	if m.message != nil {
		m.message = contract.Deref(m.message)
		m.where += "[" + contract.BareName(m.message) + "]"
	}
	if isPointer(f) {
		r.add(m.where, "the marker is a pointer", "", "remove the *")
	}
	r.markers = append(r.markers, m)
}

func (r *reader) refusePointer(f shape.Field) {
	r.add(r.Name+", "+f.Name, "the struct is embedded by pointer, so nijn cannot fill it in", "", "remove the *")
}

// readTag reads the tag of a field that is no marker, and reports whether it
// asks for injection. Tags of other libraries are left alone.
func (r *reader) readTag(path []shape.Field) (injected bool) {
	f := path[len(path)-1]
	where, raw := r.Name+", "+f.Name, string(f.Tag)
	if f.Name == "_" {
		where += " " + contract.ShortName(f.Type)
	}
	pairs := tags.Pairs(raw)
	if i := slices.IndexFunc(pairs, func(p tags.Pair) bool { return p.Key == injectKey }); i >= 0 {
		r.inject(path, where, strings.TrimSpace(pairs[i].Value), slices.Delete(pairs, i, i+1))
		return true
	}
	markerKeys := slices.Concat(tags.Keys[tags.QueueMarker](), tags.Keys[tags.TopicMarker](), tags.Keys[tags.CommandMarker]())
	for _, p := range pairs {
		if _, likely := mistake.Nearest(p.Key, []string{injectKey}); likely {
			r.add(where, fmt.Sprintf("unknown tag key %q", p.Key), tags.Quote(raw), fmt.Sprintf("rename %q to %q", p.Key, injectKey))
			return true
		}
	}
	for _, p := range pairs {
		if slices.Contains(markerKeys, p.Key) && (f.Name == "_" || !slices.Contains(commonKeys, p.Key)) {
			r.strayTags = true
			r.add(where, fmt.Sprintf("the tag %q has no effect on a field that is no marker", p.Key), tags.Quote(raw),
				"make the field a listener.Queue, listener.Topic[E], listener.Task[T] or listener.Command[C], or remove the tag")
			return false
		}
	}
	if strings.Contains(strings.ToLower(tags.Unread(raw)), injectKey) {
		r.add(where, "malformed inject tag", tags.Quote(raw), `write inject:"", or inject:"name" for a named dependency`)
		return true
	}
	// With no constructor, nothing else could fill these in.
	if name := contract.ShortName(f.Type); !r.constructed && f.IsExported() && !f.Anonymous && (name == "*slog.Logger" || name == "*publisher.Publisher") {
		r.add(where, "the field has no inject tag, so it would stay nil", "", "add the tag `inject:\"\"`")
		return true
	}
	return false
}

func (r *reader) inject(path []shape.Field, where, named string, others []tags.Pair) {
	f := path[len(path)-1]
	have := tags.Quote(string(f.Tag))
	for _, p := range others {
		// Whoever knows fx would expect these to work.
		if slices.Contains([]string{injectKey, "name", "optional", "group"}, p.Key) {
			r.add(where, fmt.Sprintf("the tag %q has no effect after inject", p.Key), have,
				`write one inject:"" or inject:"name"; for optional values and groups, give a constructor an fx.In struct`)
			return
		}
	}
	if !f.IsExported() {
		r.add(where, "an unexported field cannot be injected", have, "export the field, or set it in a constructor")
		return
	}
	if i := slices.IndexFunc(path[:len(path)-1], isPointer); i >= 0 {
		r.refusePointer(path[i])
		return
	}
	field := Field{Name: f.Name, Type: f.Type.Runtime(), Named: named}
	for _, step := range path {
		field.Index = append(field.Index, step.Index)
	}
	r.Fields = append(r.Fields, field)
}

func isPointer(f shape.Field) bool { return f.Type.Kind() == reflect.Pointer }
