package envelope

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// Decode returns the error in an envelope, and never nil. A name resolves to
// the registered error, else to one of the standard library, else to an
// [*Exception]. Data that does not fit its type, or a body that is no envelope,
// gives an *Exception that matches [ErrDecode].
func (c Codec) Decode(body []byte) error {
	root, err := parse(body)
	if err != nil {
		return &Exception{Message: cut(fmt.Sprintf("%v: %v", ErrDecode, err), maxText), causes: []error{ErrDecode}}
	}
	t := tree{codec: c}
	t.copy(place{}, root)

	d := decoder{known: known()}
	err = d.build(t.root)
	if d.unresolved {
		// errors.As stops at the first *Exception. That should be the one with a
		// name, so build again with stand-ins for those that have none.
		err = d.build(t.root)
	}
	return err
}

func parse(body []byte) (*envelope, error) {
	if len(body) > maxBody {
		return nil, fmt.Errorf("the reply has %d bytes and the limit is %d", len(body), maxBody)
	}
	var root struct {
		envelope
		Message *string `json:"message"`
	}
	if err := json.Unmarshal(body, &root); err != nil {
		return nil, fmt.Errorf("the reply is no JSON envelope: %w", err)
	}
	if root.Message != nil {
		root.envelope.Message = *root.Message
	} else if root.Type == "" {
		return nil, errors.New(`the reply has neither "type" nor "message"`)
	}
	return &root.envelope, nil
}

func (t *tree) copy(p place, e *envelope) {
	if e == nil {
		return
	}
	p = t.add(p, *e)
	for _, cause := range e.Causes {
		t.copy(p, cause)
	}
}

type decoder struct {
	known      catalog
	unresolved bool // some name has no Go error here
}

func (d *decoder) build(e *envelope) error {
	ex := &Exception{Type: e.Type, Message: e.Message, data: e.Data, lost: e.Lost}
	for _, cause := range e.Causes {
		ex.causes = append(ex.causes, d.build(cause))
	}
	if e.Type == "" {
		if d.unresolved {
			return &standIn{ex, ex.causes}
		}
		return ex
	}
	if own := d.known.named(e.Type); own != nil {
		if err := guarded(nil, func() error { return own.resolve(ex) }); err != nil {
			return err
		}
		ex.misfit = true
	}
	d.unresolved = true
	return ex
}

// resolve returns ex as the error that e stands for, or nil if it does not fit.
func (e *entry) resolve(ex *Exception) error {
	var v reflect.Value
	err := e.sentinel
	if err == nil {
		var fits bool
		if v, fits = e.newValue(ex); !fits {
			return nil
		}
		err = v.Interface().(error)
	}
	causes := slices.DeleteFunc(slices.Clone(ex.causes), func(cause error) bool {
		return guarded(false, func() bool { return errors.Is(err, cause) })
	})
	if e.standard && e.sentinel == nil && len(causes) == 0 {
		// The Error methods of these types panic without a cause.
		causes = []error{&Exception{Message: "unknown cause"}}
	}
	if e.sentinel == nil && adopt(v, causes) {
		err, causes = v.Interface().(error), nil
	}
	if len(causes) == 0 && guarded(false, func() bool { return err.Error() == ex.Message }) {
		return err
	}
	return &standIn{ex, append([]error{err}, causes...)}
}

// newValue returns a variable of e's type, filled from the data of ex.
func (e *entry) newValue(ex *Exception) (v reflect.Value, fits bool) {
	v = reflect.New(e.typ).Elem()
	if len(ex.data) > 0 {
		dec := json.NewDecoder(bytes.NewReader(ex.data))
		dec.UseNumber() // a float64 in an `any` field would round large integers
		if dec.Decode(v.Addr().Interface()) != nil {
			return v, false
		}
	}
	if isNilPointer(v) {
		v.Set(reflect.New(e.typ.Elem()))
	}
	return v, !ex.lost
}

// adopt puts the causes back in the field of v that Unwrap returns, if there is
// one, since the type's own methods are likely to need it.
func adopt(v reflect.Value, causes []error) bool {
	fields := reflect.Indirect(v)
	if len(causes) == 0 || fields.Kind() != reflect.Struct {
		return false
	}
	cause := causes[0]
	if len(causes) > 1 {
		cause = errors.Join(causes...)
	}
	marker := errors.New("marker")
	for _, field := range fields.Fields() {
		if !field.CanSet() || field.Type() != reflect.TypeFor[error]() || !field.IsNil() {
			continue
		}
		field.Set(reflect.ValueOf(marker))
		if slices.Contains(causesOf(v.Interface().(error)), marker) {
			field.Set(reflect.ValueOf(cause))
			return true
		}
		field.SetZero()
	}
	return false
}
