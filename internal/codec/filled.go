package codec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// checkFilled refuses data that has members, of which the t that was read from it has none.
func (s *Set) checkFilled(r *reader, c *Codec, data []byte, pointer any) error {
	t, value := r.t, reflect.ValueOf(pointer)
	for value.Kind() == reflect.Pointer && value.Type() != t.generated && !value.IsNil() {
		value = value.Elem()
	}
	switch {
	case t.generated != nil && c.IsProtobuf():
		if t.holder != nil {
			value = value.FieldByIndex(t.holder)
		}
		if sent, known := protobuf.UnknownOnly(data, value.Interface()); sent != nil {
			return fmt.Errorf("it has the protobuf fields %s, and none fits the type's: %s; use the sender's .proto file",
				strings.Join(sent, ", "), strings.Join(known, ", "))
		}
		return nil
	case t.generated == nil && s.IsPlain(t) && !value.IsZero():
		return nil
	}
	isAdded := func(name string) bool { return containsFold(r.added, name) }
	fields, has := slices.DeleteFunc(slices.Clone(t.members), isAdded), containsFold
	if t.generated != nil {
		has = slices.Contains
	}
	sent := strangers(data, isAdded, func(name string) bool { return has(fields, name) })
	if sent == nil || len(fields) == 0 {
		return nil
	}
	fix := "send the names of the .proto file"
	if t.generated == nil {
		// A codec or a method can have names of its own. They show in what it has read or, if the sender meant zeros, in what it writes.
		if !isBlank(c, value, keepMembers(data, isAdded)) {
			return nil
		}
		written := slices.Collect(membersOf(c.tryMarshal(pointer)))
		if strangers(data, isAdded, func(name string) bool { return containsFold(written, name) }) == nil {
			return nil
		}
		fix = "give the fields json tags with the sender's names"
	}
	return fmt.Errorf("it has the members %s, and none is among the type's fields %s; %s", list(sent), list(fields), fix)
}

// strangers returns the first of data's members that are not ignored, or nil if any of those is known.
func strangers(data []byte, isIgnored, isKnown func(name string) bool) (names []string) {
	for name := range membersOf(data) {
		switch {
		case isIgnored(name):
		case isKnown(name):
			return nil
		case len(names) <= maxListed:
			names = append(names, name)
		}
	}
	return names
}

// isBlank reports whether v is zero, or has no more than c reads from empty, such as defaults.
func isBlank(c *Codec, v reflect.Value, empty []byte) bool {
	if v.IsZero() {
		return true
	}
	blank, again := c.tryDecode(v.Type(), empty), c.tryDecode(v.Type(), empty)
	if v.Kind() == reflect.Struct {
		for i := range v.NumField() {
			if f := blank.Field(i); f.CanSet() && !reflect.DeepEqual(f.Interface(), again.Field(i).Interface()) {
				f.Set(v.Field(i)) // its default is new each time, as an id or a time is
			}
		}
	}
	return reflect.DeepEqual(blank.Interface(), v.Interface())
}

// keepMembers returns a JSON object with only some of its members, and any other data as it is.
func keepMembers(data []byte, keeps func(name string) bool) []byte {
	var object map[string]json.RawMessage
	if json.Unmarshal(data, &object) != nil || object == nil {
		return data
	}
	maps.DeleteFunc(object, func(name string, _ json.RawMessage) bool { return !keeps(name) })
	kept, _ := json.Marshal(object) // it has just been read
	return kept
}

func (t *Type) hasMember(name string) bool { return containsFold(t.members, name) }

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

// membersOf yields the names in a JSON object, and nothing for any other data.
func membersOf(data []byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		d := json.NewDecoder(bytes.NewReader(data))
		if open, _ := d.Token(); open != json.Delim('{') {
			return
		}
		for value := json.RawMessage(nil); d.More(); {
			token, _ := d.Token()
			if name, ok := token.(string); !ok || d.Decode(&value) != nil || !yield(name) {
				return
			}
		}
	}
}

// maxListed keeps two lists of names within the cause of a parked message.
const maxListed = 16

func list(names []string) string {
	text := fmt.Sprintf("%.40q", names[:min(len(names), maxListed)])
	if len(names) > maxListed {
		text += " and more"
	}
	return text
}
