package envelope

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/nijn/nijn/internal/codec"
)

// Encode returns the JSON envelope of err, in less than 1 MiB. It never fails:
// what cannot be written, or passes a limit, is cut or left out.
func (c Codec) Encode(err error) []byte {
	if err == nil {
		err = &Exception{Message: textOf(nil)}
	}
	enc := encoder{tree: tree{codec: c}, known: known(), path: map[error]bool{}}
	enc.walk(place{}, err, false)
	return enc.root.marshal()
}

type encoder struct {
	tree
	known catalog
	path  map[error]bool // the pointers above the current error, to spot a cycle
	steps int
}

// walk adds err and all beneath it. It is public if its text came off the wire
// as a cause of the error at p.
func (enc *encoder) walk(p place, err error, public bool) {
	for marked, ok := err.(*permanent); ok; marked, ok = err.(*permanent) { //nolint:errorlint // this link of the chain only
		err = marked.err
	}
	if enc.steps++; enc.steps > maxSteps {
		return
	}
	v := reflect.ValueOf(err)
	if isNilPointer(v) {
		enc.addText(p, textOf(err), public)
		return
	}
	if v.Kind() == reflect.Pointer {
		if enc.path[err] {
			return
		}
		enc.path[err] = true
		defer delete(enc.path, err)
	}

	if s, ok := err.(*standIn); ok { //nolint:errorlint // this link of the chain only
		err = s.received
	}
	own := enc.known.entryFor(err)
	if ex, ok := err.(*Exception); ok && own == nil { //nolint:errorlint // this link of the chain only
		enc.passOn(p, ex, public)
		return
	}
	switch named := own != nil && enc.codec.allows(own.name); {
	case named && enc.wants(p, own.name):
		p = enc.add(p, own.wrap(err))
	case !named && enc.wants(p, ""):
		p = enc.addText(p, textOf(err), public)
	}
	for _, cause := range causesOf(err) {
		enc.walk(p, cause, false)
	}
	enc.addMatches(p, err, own)
}

func (enc *encoder) passOn(p place, ex *Exception, public bool) {
	var below place
	if enc.codec.allows(ex.Type) {
		below = enc.add(p, envelope{Type: ex.Type, Message: ex.Message, Data: ex.data, Lost: ex.lost})
	} else {
		below = enc.addText(p, ex.Message, public)
	}
	for _, cause := range ex.causes {
		enc.walk(below, cause, below != p)
	}
}

// addText adds an error without a name, unless the error above keeps that text
// out of its own: a wrapper may do so to hide a secret from the caller.
func (enc *encoder) addText(p place, text string, public bool) place {
	if p.parent != nil && !public && !strings.Contains(p.parent.Message, cut(text, maxText)) {
		return p
	}
	return enc.add(p, envelope{Message: text})
}

// addMatches adds, as causes, the known errors that err stands for through its
// Is and As methods. The caller may not have those methods.
func (enc *encoder) addMatches(p place, err error, own *entry) {
	is, hasIs := err.(interface{ Is(error) bool })
	as, hasAs := err.(interface{ As(any) bool })
	for _, e := range enc.known {
		switch {
		case e == own:
		case e.sentinel != nil:
			// One value has two entries if a standard sentinel was registered too.
			matches := e.sentinel == err || hasIs && guarded(false, func() bool { return is.Is(e.sentinel) }) //nolint:errorlint // this link of the chain only
			if matches && enc.codec.allows(e.name) {
				enc.add(p, e.wrap(e.sentinel))
			}
		case hasAs && !enc.names[e.name] && enc.codec.allows(e.name):
			target := reflect.New(e.typ)
			if guarded(false, func() bool { return as.As(target.Interface()) }) {
				enc.walk(p, target.Elem().Interface().(error), false)
			}
		}
	}
}

// wrap returns the envelope, without causes, of an error that e stands for.
func (e *entry) wrap(err error) envelope {
	env := envelope{Type: e.name, Message: textOf(err)}
	if e.sentinel == nil {
		env.Data = guarded(nil, func() json.RawMessage { return e.data(reflect.ValueOf(err)) })
		env.Lost = env.Data == nil
	}
	return env
}

func (e *entry) data(v reflect.Value) json.RawMessage {
	if e.standard {
		v = reflect.ValueOf(stringFields(v))
	}
	// Through a pointer, JSON also finds marshalling methods with pointer receivers.
	pointer := reflect.New(v.Type())
	pointer.Elem().Set(v)
	data, err := codec.Marshal(pointer.Interface())
	if err != nil {
		return nil
	}
	return data
}
