package transport

import (
	"regexp"

	"github.com/nijn/nijn/bus"
)

var (
	inequivalent = regexp.MustCompile(`(?s)inequivalent arg '([^']+)' for .*: received (.*) but current is (.*)`)
	quotedValue  = regexp.MustCompile(`'(.*?)'(?: of type|$)`)
)

// parseConflict reads the broker's text, which is all that it gives.
func parseConflict(kind, name, reason string) *bus.ConflictError {
	m := inequivalent.FindStringSubmatch(reason)
	if m == nil {
		return nil
	}
	value := func(text string) string {
		if quoted := quotedValue.FindStringSubmatch(text); quoted != nil {
			return quoted[1]
		}
		return text
	}
	return &bus.ConflictError{Kind: kind, Name: name, Argument: m[1], Want: value(m[2]), Have: value(m[3])}
}
