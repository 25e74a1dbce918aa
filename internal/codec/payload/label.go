package payload

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nijn/nijn/bus"
)

// Label is what a message says of itself outside its AMQP properties. Any part may be missing.
type Label struct {
	// Names are those of its type, the most exact one first.
	Names []string
	// ID is unique only within Source, if there is one.
	ID, Source    string
	CorrelationID string
	Time          time.Time
}

// nameHeaders hold type names, with semicolons between them: Spring's,
// NServiceBus's, and MassTransit's when it sends no envelope.
var nameHeaders = []string{"__TypeId__", "NServiceBus.EnclosedMessageTypes", "MT-MessageType"}

// HasNameHeader reports whether another system has named a message's type in its headers.
func HasNameHeader(h bus.Headers) bool {
	return slices.ContainsFunc(nameHeaders, func(name string) bool { return h[name] != nil })
}

// maxNames is far more than a class has ancestors and interfaces.
const maxNames = 64

// LabelOf reads m's envelope and headers. The error says why an envelope could
// not be opened; the label then has what the headers say.
func LabelOf(m *bus.Message, limit int) (l Label, err error) {
	if t, _ := ParseContentType(m.ContentType); t.IsEnvelope() {
		var p Payload
		if p, err = Open(m, limit); err == nil {
			l = p.Envelope.label
		}
	} else if event := binaryCloudEvent(m.Headers); event != nil {
		l = event.label()
	}
	for _, header := range nameHeaders {
		if list, ok := m.Headers.Text(header); ok {
			l.Names = append(l.Names, strings.Split(list, ";")...)
		}
	}
	l.Names = l.Names[:min(len(l.Names), maxNames)]
	for i, name := range l.Names {
		l.Names[i] = WithoutAssembly(strings.TrimSpace(name))
	}
	// Spring names the class of a map too, such as java.util.HashMap, which is no name for a message.
	l.Names = slices.DeleteFunc(l.Names, func(name string) bool { return name == "" || strings.HasPrefix(name, "java.") })
	l.ID, l.CorrelationID = asProperty(l.ID), asProperty(l.CorrelationID)
	return l, err
}

// asProperty returns an id that fits in the AMQP property for which it stands in: itself, or else its hash.
func asProperty(id string) string {
	if len(id) <= bus.MaxName {
		return id
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(id)))
}

// Complete gives m the id, correlation id and time that its sender has left out of its properties.
func (l Label) Complete(m *bus.Message) {
	m.ID, m.CorrelationID = cmp.Or(m.ID, l.ID), cmp.Or(m.CorrelationID, l.CorrelationID)
	if m.Time().IsZero() {
		m.Timestamp = l.Time
	}
}

const wordBreaks = ".:/+$"

// Pick returns the first of the label's names that is accepted, whole or by its last word, or "".
func (l Label) Pick(accepts func(name string) bool) string {
	for _, name := range l.Names {
		lastWord := name[strings.LastIndexAny(name, wordBreaks)+1:]
		if strings.HasSuffix(name, "]") {
			lastWord = "" // it is that of a type argument
		}
		for _, form := range []string{name, dotNetName(name), lastWord} {
			if form != "" && accepts(form) {
				return form
			}
		}
	}
	return ""
}

// nameEnding is what teams add to a type's name, without making it another type.
var nameEnding = regexp.MustCompile(`(dto|event|message|command)?(v[0-9]+)?$`)

func words(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune(wordBreaks+"-_", r) })
}

// Spells reports whether one of the label's names ends in name, however it is
// written: com.shop.order.placed.v1 and com.shop.OrderPlacedEvent both spell OrderPlaced.
func (l Label) Spells(name string) bool {
	stem := func(words []string) string { return nameEnding.ReplaceAllLiteralString(strings.Join(words, ""), "") }
	want := stem(words(name))
	for _, theirs := range l.Names {
		all := words(theirs[max(0, len(theirs)-bus.MaxName):])
		for i := len(all) - 1; i >= 0 && want != ""; i-- {
			if got := stem(all[i:]); got == want {
				return true
			} else if len(got) > len(want) {
				break
			}
		}
	}
	return false
}

// WithoutAssembly cuts .NET's "Shop.Sale, Shop.Messages, Version=1.0" down to
// "Shop.Sale". A comma between the brackets of type arguments stays.
func WithoutAssembly(name string) string {
	depth := 0
	for i, r := range name {
		switch {
		case r == '[':
			depth++
		case r == ']':
			depth--
		case r == ',' && depth == 0 && i > 0:
			return name[:i]
		}
	}
	return name
}
