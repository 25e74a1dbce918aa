package dotneterror

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/nijn/nijn/bus/minornijn/internal/dotnetjson"
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/envelope"
)

// Package exceptions keeps no more than these, so reading further is wasted.
const (
	maxDepth  = 32
	maxErrors = 512
)

// ToEnvelope returns the envelope for an error reply of the given type.
func ToEnvelope(replyType string, body []byte) []byte {
	var o object
	if json.Unmarshal(body, &o) != nil || o == nil {
		return marshal(nijnError{Type: replyType, Lost: true,
			Message: fmt.Sprintf("the reply of type %q holds no exception: %.200q", replyType, body),
			Causes:  []nijnError{{Type: "nijn.ErrDecode", Message: exceptions.ErrDecode.Error()}}})
	}
	if own := o.text(envelopeKey); own != "" {
		return []byte(own)
	}
	r := reader{left: maxErrors}
	return marshal(r.read(o, replyType, 0))
}

type reader struct{ left int }

// read converts one exception. A class that is not [Serializable] does not
// name itself: only the outermost then has a name, the reply's type.
func (r *reader) read(o object, fallback string, depth int) nijnError {
	class := cmp.Or(o.text("ClassName"), fallback)
	e := nijnError{Type: class, Message: cmp.Or(o.text("Message"), class, "an exception with no message")}
	for _, raw := range inner(o) {
		var cause object
		if r.left > 0 && depth < maxDepth && json.Unmarshal(raw, &cause) == nil && cause != nil {
			r.left--
			e.Causes = append(e.Causes, r.read(cause, "", depth+1))
		}
	}
	if len(e.Causes) == 1 && (class == "System.AggregateException" || class == "System.Reflection.TargetInvocationException") {
		return e.Causes[0] // the runtime's wrapping, round what the handler threw
	}
	delete(o, "InnerException")
	delete(o, "InnerExceptions")

	name, t := envelope.ForClass(class)
	if name == "" {
		e.Data = ownFields(o)
		return e
	}
	e.Type, e.Class = name, class
	if t != nil {
		data, ok := recode(marshal(o), t, dotnetjson.Codec{}, codec.JSON)
		e.Data, e.Lost = data, !ok
	}
	return e
}

// inner returns an exception's causes. An aggregate repeats its first in InnerException.
func inner(o object) []json.RawMessage {
	var all []json.RawMessage
	if json.Unmarshal(o["InnerExceptions"], &all) == nil && len(all) > 0 {
		return all
	}
	return []json.RawMessage{o["InnerException"]}
}

// ownFields returns what the class adds to System.Exception, for a service
// further on that knows it. Stack traces go no further.
func ownFields(o object) json.RawMessage {
	for name := range required("", "") {
		delete(o, name)
	}
	for _, name := range [...]string{"StackTrace", "HelpLink", "TargetSite", "ExceptionMethod", "WatsonBuckets"} {
		delete(o, name)
	}
	return marshal(o)
}
