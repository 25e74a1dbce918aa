package settings

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/nijn/nijn/internal/mistake"
)

// Setting is the name of one setting and the way to parse it.
type Setting struct {
	name     string // of its environment variable
	fallback string
	role     role
	secret   bool     // its text may hold a password, so no mistake shows it
	exact    bool     // blanks count, and it may be empty
	fills    *Setting // if set, the text is the path of a file with that setting's value
	option   string   // the URL option that carries a TLS setting
	apply    func(*Settings, string) *fault
}

type role int

const (
	other role = iota
	wholeAddress
	addressPart
	security
)

// fault is a mistake that has no place yet. It never quotes the text at fault.
type fault struct{ cause, fix string }

type parser[T any] func(text string) (T, *fault)

// all lists the settings in the order of their definition.
var all []*Setting

func define(s *Setting) *Setting {
	all = append(all, s)
	return s
}

func plain[T any](name, fallback string, parse parser[T], store func(*Settings, T)) *Setting {
	return define(&Setting{name: name, fallback: fallback, apply: into(parse, store)})
}

func into[T any](parse parser[T], store func(*Settings, T)) func(*Settings, string) *fault {
	return func(s *Settings, text string) *fault {
		v, f := parse(text)
		if f == nil {
			store(s, v)
		}
		return f
	}
}

// Layer holds the raw values from one source. In a layer, a URL replaces the
// host, port, user, password and vhost.
type Layer map[*Setting]Value

// Value is the text of one setting, and where it was written.
type Value struct {
	where string
	text  hidden
}

// Value returns text as a value of s. Mistakes in it are reported at where.
func (s *Setting) Value(where, text string) Value {
	if s.exact {
		text = strings.TrimRight(text, "\r\n")
	} else {
		text = strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
	}
	return Value{where, hide(text)}
}

// hidden is text that fmt prints as an address. A String method would not do:
// fmt does not call it on an unexported field.
type hidden struct{ text *string }

func hide(text string) hidden   { return hidden{&text} }
func (h hidden) reveal() string { return *h.text }

// set parses v into target, which a bad value leaves as it was.
func (s *Setting) set(target *Settings, v Value) mistake.List {
	var f *fault
	switch text := v.text.reveal(); {
	case s.exact:
		f = s.apply(target, text)
	case text == "":
		f = &fault{"the value for " + s.name + " is empty", "give a value, or leave this out"}
	case s.role != wholeAddress && amqpScheme.MatchString(text):
		// Taken as a name, the URL would carry its password into logs.
		f = &fault{"the value is a URL", "put the URL in NIJN_URL, or give it to WithURL"}
	default:
		f = s.apply(target, text)
	}
	if f == nil {
		return nil
	}
	return mistake.List{s.blame(v, f)}
}

func (s *Setting) blame(v Value, f *fault) mistake.Mistake {
	m := mistake.Mistake{Where: v.where, Cause: f.cause, Fix: f.fix}
	// With one of these signs, the text may be credentials in the wrong place.
	if text := v.text.reveal(); !s.secret && !strings.ContainsAny(text, ":@=") {
		m.Have = fmt.Sprintf("%.60q", text)
	}
	return m
}
