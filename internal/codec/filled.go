package codec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
)

// checkFilled refuses data that has members, of which the t that was read from it has none.
func checkFilled(c *Codec, t *Type, data []byte, pointer any) error {
	value := reflect.ValueOf(pointer)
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
	case len(t.members) == 0:
		return nil
	case t.generated != nil:
		return checkMembers(data, t, func(name string) bool { return slices.Contains(t.members, name) }, "send the names of the .proto file")
	case !value.IsZero():
		return nil
	}
	// The sender may have meant the zeros. A codec or a method can have names of its own, which show in what it writes.
	written := slices.Collect(membersOf(c.tryMarshal(pointer)))
	return checkMembers(data, t, func(name string) bool { return t.hasMember(name) || containsFold(written, name) },
		"give the fields json tags with the sender's names")
}

func checkMembers(data []byte, t *Type, isKnown func(name string) bool, fix string) error {
	var sent []string
	for name := range membersOf(data) {
		if isKnown(name) {
			return nil
		}
		if len(sent) <= maxListed {
			sent = append(sent, name)
		}
	}
	if sent == nil {
		return nil
	}
	return fmt.Errorf("it has the members %s, and none is among the type's fields %s; %s", list(sent), list(t.members), fix)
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
