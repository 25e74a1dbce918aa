package tags

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/mistake"
)

// Codec says how a message's body is written. Left out, it is JSON.
type Codec string

// Protobuf is the codec of a message that holds a generated type.
const Protobuf Codec = "protobuf"

func (c *Codec) set(text string) *fault { return setChoice(c, text, "json", string(Protobuf)) }

// ExchangeKind is a [bus.ExchangeKind].
type ExchangeKind string

func (k *ExchangeKind) set(text string) *fault {
	return setChoice(k, text, string(bus.Topic), string(bus.Direct), string(bus.Fanout))
}

// Expires is [Never], or empty for a command that ends with its caller's wait.
type Expires string

// Never makes a command outlive its caller's wait.
const Never Expires = "never"

func (e *Expires) set(text string) *fault {
	f := setChoice(e, text, string(Never))
	if f != nil {
		f.fix += ", or remove it; the timeout tag sets how long a caller waits"
	}
	return f
}

// OnError says what a handler's failure does to the rest of its chain.
type OnError string

// Continue lets the chain go on.
const Continue OnError = "continue"

func (o *OnError) set(text string) *fault { return setChoice(o, text, string(Continue), "stop") }

// QueueKind is a [bus.QueueKind].
type QueueKind string

func (k *QueueKind) set(text string) *fault {
	return setChoice(k, text, string(bus.Quorum), string(bus.Classic), string(bus.Stream))
}

// Scope says how long an instance of a listener lives.
type Scope string

// The scopes.
const (
	Singleton  Scope = "singleton"
	PerMessage Scope = "message"
)

func (s *Scope) set(text string) *fault {
	return setChoice(s, text, string(Singleton), string(PerMessage))
}

func setChoice[T ~string](to *T, text string, choices ...string) *fault {
	if lower := strings.ToLower(text); slices.Contains(choices, lower) {
		*to = T(lower)
		return nil
	}
	fix := `write "` + strings.Join(choices, `" or "`) + `"`
	if nearest, likely := mistake.Nearest(text, choices); likely {
		fix = fmt.Sprintf("write %q", nearest)
	}
	return &fault{fmt.Sprintf("is %q, which is unknown", text), fix}
}

// Switch is "true" or "false", or empty if it was left out.
type Switch string

func (s *Switch) set(text string) *fault { return setChoice(s, text, "true", "false") }

// On reports whether the switch was set to true.
func (s Switch) On() bool { return s == "true" }

// Off reports whether the switch was set to false.
func (s Switch) Off() bool { return s == "false" }
