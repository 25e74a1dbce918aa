package tags

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/topic"
)

// maxDeclaredName leaves room in an AMQP name for a prefix of 50 bytes, and for
// the suffix of a side queue.
const maxDeclaredName = 180

// QueueName is the name of a queue.
type QueueName string

func (q *QueueName) set(text string) *fault { return setDeclaredName(q, text) }

// ExchangeName is the name of an exchange.
type ExchangeName string

func (e *ExchangeName) set(text string) *fault { return setDeclaredName(e, text) }

func setDeclaredName[T ~string](to *T, text string) *fault {
	*to = T(text)
	if strings.HasPrefix(text, "amq.") {
		return &fault{`starts with "amq.", which the broker keeps for itself`, "choose another name"}
	}
	return checkName(text, maxDeclaredName)
}

// Names are a message's names on the wire. The first is the one that is sent.
type Names []string

func (n *Names) set(text string) (f *fault) {
	*n, f = distinct(text, func(name string) *fault { return checkName(name, bus.MaxName) })
	return f
}

// Key is an event's own routing key.
type Key string

func (k *Key) set(text string) *fault {
	*k = Key(text)
	switch {
	case strings.ContainsAny(text, "*#"):
		return &fault{
			fmt.Sprintf("%q has a wildcard, but an event is sent under one exact key", text),
			"put the pattern on the listener's Topic marker; for a key that varies, add a RoutingKey() string method",
		}
	case strings.Contains(text, ","):
		return &fault{
			fmt.Sprintf("%q is a list, but an event is sent under one exact key", text),
			"keep one key; lists belong on the listener's Topic marker",
		}
	}
	return topicFault(topic.CheckKey(text))
}

// Patterns are the routing keys that a handler subscribes to.
type Patterns []string

func (p *Patterns) set(text string) (f *fault) {
	*p, f = distinct(text, func(pattern string) *fault { return topicFault(topic.CheckPattern(pattern)) })
	return f
}

func topicFault(err error) *fault {
	var e *topic.Error
	if errors.As(err, &e) {
		return &fault{"is not valid: " + e.Cause, e.Fix}
	}
	return nil
}

func checkName(name string, limit int) *fault {
	if len(name) > limit {
		return &fault{fmt.Sprintf("has %d bytes", len(name)), fmt.Sprintf("shorten it to %d", limit)}
	}
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return &fault{fmt.Sprintf("%q has a control character or is not UTF-8", name), "use printable characters only"}
	}
	return nil
}

// items splits a list at its commas.
func items(text string) ([]string, *fault) {
	list := strings.Split(text, ",")
	for i := range list {
		if list[i] = strings.TrimSpace(list[i]); list[i] == "" {
			return nil, &fault{"has an empty item", "remove the spare comma"}
		}
	}
	return list, nil
}

// distinct returns the items of a list, checked, with repeats left out.
func distinct(text string, check func(string) *fault) ([]string, *fault) {
	list, f := items(text)
	seen := map[string]bool{}
	var out []string
	for _, item := range list {
		if f := check(item); f != nil {
			return nil, f
		}
		if !seen[item] {
			seen[item] = true
			out = append(out, item)
		}
	}
	return out, f
}
