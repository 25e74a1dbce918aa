package envelope

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/nijn/nijn/internal/mistake"
)

// Register is exceptions.Register.
func Register[T error](name string) {
	registered.addType(name, reflect.TypeFor[T]())
}

// RegisterValue is exceptions.RegisterValue.
func RegisterValue(name string, err error) {
	registered.addValue(name, err)
}

// Check is exceptions.Check.
func Check() error {
	registered.mu.RLock()
	defer registered.mu.RUnlock()
	return slices.Clone(registered.mistakes).Err()
}

var registered = &registry{}

// entry is a name and the type or sentinel that it stands for.
type entry struct {
	name     string
	typ      reflect.Type
	sentinel error // nil for a type
	standard bool
}

func (e *entry) String() string {
	if e.sentinel != nil {
		return fmt.Sprintf("the sentinel %.60q", textOf(e.sentinel))
	}
	return e.typ.String()
}

type registry struct {
	mu       sync.RWMutex
	entries  catalog // only ever appended to, so a snapshot needs no lock
	mistakes mistake.List
}

func (r *registry) snapshot() catalog {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Clip(r.entries)
}

func (r *registry) addType(name string, t reflect.Type) {
	r.add(&entry{name: name, typ: t}, t.String(), checkType(t))
}

func (r *registry) addValue(name string, err error) {
	where := fmt.Sprintf("exceptions.RegisterValue(%.60q)", name)
	var found mistake.List
	switch v := reflect.ValueOf(err); {
	case err == nil || isNilPointer(v):
		found.Add(mistake.Mistake{Where: where, Cause: "the sentinel is nil",
			Fix: "give it a value, such as errors.New(...), before registering it"})
	case !v.Comparable():
		found.Add(mistake.Mistake{Where: where, Cause: fmt.Sprintf("a value of type %T cannot be compared, so it is no sentinel", err),
			Fix: "use errors.New or a pointer, or register the type with exceptions.Register"})
	}
	r.add(&entry{name: name, typ: reflect.TypeOf(err), sentinel: err}, where, found)
}

func (r *registry) add(e *entry, where string, found mistake.List) {
	fault := func(cause, fix string) { found.Add(mistake.Mistake{Where: where, Cause: cause, Fix: fix}) }
	switch {
	case e.name == "":
		fault("the error's name is empty", `give it a name, such as "tax.UnknownZip"`)
	case len(e.name) > maxName:
		fault(fmt.Sprintf("the error's name has %d bytes", len(e.name)), fmt.Sprintf("shorten it to %d", maxName))
	case !utf8.ValidString(e.name):
		fault(fmt.Sprintf("the name %q is not UTF-8", e.name), "write the name as plain text")
	case standard.named(e.name) != nil:
		fault(fmt.Sprintf("the name %q belongs to the standard library's errors", e.name),
			"choose another name; that error crosses without being registered")
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if len(found) == 0 {
		same := r.entries.find(func(o *entry) bool { return o.typ == e.typ && o.sentinel == e.sentinel }) //nolint:errorlint // identity
		switch holder := r.entries.named(e.name); {
		case holder == nil && same == nil:
			r.entries = append(r.entries, e)
		case holder == nil:
			fault(fmt.Sprintf("it is registered as both %q and %q", same.name, e.name), "keep one name")
		case holder != same:
			fault(fmt.Sprintf("the name %q is taken by %s", e.name, holder), "give each error its own name")
		}
	}
	r.mistakes.Add(found...)
}

// catalog is a list of entries in the order in which they resolve.
type catalog []*entry

// known returns the registered errors, then those of the standard library.
func known() catalog { return slices.Concat(registered.snapshot(), standard) }

func (c catalog) find(match func(*entry) bool) *entry {
	if i := slices.IndexFunc(c, match); i >= 0 {
		return c[i]
	}
	return nil
}

func (c catalog) named(name string) *entry {
	return c.find(func(e *entry) bool { return e.name == name })
}

// entryFor returns the sentinel that err is, else its type, else nil. Sentinels
// are comparable throughout, so == cannot panic whatever err holds.
func (c catalog) entryFor(err error) *entry {
	if e := c.find(func(e *entry) bool { return e.sentinel == err }); e != nil { //nolint:errorlint // identity
		return e
	}
	t := reflect.TypeOf(err)
	return c.find(func(e *entry) bool { return e.sentinel == nil && e.typ == t })
}

func isNilPointer(v reflect.Value) bool { return v.Kind() == reflect.Pointer && v.IsNil() }
