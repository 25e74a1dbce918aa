package dotneterror

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/minornijn/internal/dotnetjson"
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/envelope"
)

const baseClass = "System.Exception"

var null = json.RawMessage("null")

// coreFields are what the core library's classes cannot be rebuilt without.
var coreFields = map[string]object{
	"System.ArgumentException":           {"ParamName": null},
	"System.ArgumentNullException":       {"ParamName": null},
	"System.ArgumentOutOfRangeException": {"ParamName": null, "ActualValue": null},
	"System.ObjectDisposedException":     {"ObjectName": null},
	"System.AggregateException":          {"InnerExceptions": json.RawMessage("[]")},
}

// FromEnvelope returns the type and the body of the error reply for an envelope.
//
// A C# caller catches one class, so that is the outermost error whose name is
// an exception's, else the outermost with any name. The message is the whole text.
func FromEnvelope(body []byte) (replyType string, reply []byte) {
	var root nijnError
	if json.Unmarshal(body, &root) != nil {
		root = nijnError{Message: exceptions.ErrDecode.Error()}
	}
	thrown := root.find(Is)
	if thrown == nil {
		thrown = root.find(func(name string) bool { return name != "" })
	}
	if thrown == nil {
		thrown = &root
	}
	class, replyType := className(thrown.Type)

	o := object{}
	maps.Copy(o, coreFields[class])
	maps.Copy(o, thrown.fields())
	maps.Copy(o, required(class, root.Message))
	o["InnerException"] = thrown.firstCause()
	o[envelopeKey] = marshal(string(body))
	return replyType, marshal(o)
}

// className returns the full and the short name of an error's class. Without
// "Exception" in the short one, C# would take the reply for a success.
func className(name string) (full, short string) {
	short = name[strings.LastIndexAny(name, ".+")+1:]
	if !Is(short) {
		name, short = name+suffix, short+suffix
	}
	if name == suffix || len(short) > bus.MaxName {
		return baseClass, suffix
	}
	return name, short
}

// required returns the nine members without which C# cannot rebuild an exception.
func required(class, message string) object {
	return object{
		"ClassName": marshal(class), "Message": marshal(message), "InnerException": null,
		"HelpURL": null, "StackTraceString": null, "RemoteStackTraceString": null, "Source": null,
		"RemoteStackIndex": json.RawMessage("0"),
		"HResult":          json.RawMessage("-2146233088"), // COR_E_EXCEPTION; C# refuses 0
	}
}

func (e *nijnError) find(match func(name string) bool) *nijnError {
	if match(e.Type) {
		return e
	}
	for i := range e.Causes {
		if found := e.Causes[i].find(match); found != nil {
			return found
		}
	}
	return nil
}

// fields returns the error's data in .NET's forms, if it is an object.
func (e *nijnError) fields() object {
	data := e.Data
	if name, t := envelope.ForClass(e.Type); name == e.Type && t != nil {
		if recoded, ok := recode(data, t, codec.JSON, dotnetjson.Codec{}); ok {
			data = recoded
		}
	}
	var o object
	_ = json.Unmarshal(data, &o)
	if jsontext.Value(o["Data"]).Kind() != '{' {
		delete(o, "Data") // C# reads this name as a dictionary
	}
	return o
}

func (e *nijnError) firstCause() json.RawMessage {
	if len(e.Causes) == 0 {
		return null
	}
	cause := &e.Causes[0]
	class, _ := className(cause.Type)
	o := required(class, cause.Message)
	o["InnerException"] = cause.firstCause()
	return marshal(o)
}
